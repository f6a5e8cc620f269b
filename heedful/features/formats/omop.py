"""The OMOP Common Data Model, 5.3 and 5.4. A visit's time is its last day, since only dates are required there."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.formats.clinical import CONCEPTS, Wanted, as_dates, as_whole_numbers, days_between
from heedful.features.formats.omop_vocabulary import (
    NO_CONCEPT,
    concept_rows,
    concepts_table,
    parents_above,
    read_omop_table,
)
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.summary import Summary
from heedful.features.systems import INPUT_SYSTEMS, input_prefix
from heedful.features.table import Table, TableSpec


class Domain(NamedTuple):
    table: str
    stem: str
    date: str
    standard_system: str
    source_system: str  # of a source code whose vocabulary is not known


CONDITIONS = Domain("condition_occurrence", "condition", "condition_start_date", "OMOP", "")
PROCEDURES = Domain("procedure_occurrence", "procedure", "procedure_date", "OMOP_PROCEDURE", "PROCEDURE")
DRUGS = Domain("drug_exposure", "drug", "drug_exposure_start_date", "OMOP_DRUG", "DRUG")
# Version 5.4 renamed these.
RENAMED = {
    "discharge_to_concept_id": "discharged_to_concept_id",
    "discharge_to_source_value": "discharged_to_source_value",
    "admitting_source_concept_id": "admitted_from_concept_id",
}
VISITS = TableSpec(
    "visit_occurrence",
    ("visit_occurrence_id", "person_id", "visit_concept_id", "visit_start_date", "visit_end_date"),
    (*RENAMED, *RENAMED.values()),
)
PEOPLE = TableSpec("person", ("person_id",), ("gender_concept_id", "year_of_birth", "race_concept_id"))
DEATHS = TableSpec("death", ("person_id", "death_date"))
PERIODS = TableSpec("observation_period", ("person_id", "observation_period_start_date", "observation_period_end_date"))
INPATIENT_VISITS = ("9201", "262", "8717")
ENDINGS = {"4216643": "died", "8717": "transferred", "9201": "transferred"}
SEXES = {"8507": "male", "8532": "female"}


def read_omop(folder: Path, summary: Summary, wanted: Wanted) -> dict[str, Table]:
    domains = (CONDITIONS, PROCEDURES, DRUGS) if wanted.procedures_and_drugs else (CONDITIONS,)
    events = {domain: table for domain in domains if (table := read_events(folder, domain, wanted)) is not None}
    if CONDITIONS not in events:
        raise UserError(f"--format omop needs a folder that holds CONDITION_OCCURRENCE, and {folder} is not one.")
    visits, people = read_visits(folder, wanted), read_or_empty(folder, PEOPLE).frame.drop_duplicates("person_id")
    used = pd.concat([table["concept"] for table in events.values()]).unique()
    edges = None if wanted.source_codes else parents_above(folder, used)
    described = [visits.filter(like="concept_id"), people.filter(like="concept_id"), edges]
    concepts = concept_rows(
        folder,
        {*used, *(id_ for part in described if part is not None for _, ids in part.items() for id_ in ids.unique())},
    )
    rows = pd.concat([coded(table, domain, concepts, wanted, summary) for domain, table in events.items()])
    rows = rows.join(visits.set_index(["person_id", "visit_occurrence_id"]), on=["person_id", "visit_occurrence_id"])
    if len(visits):
        count_unlinked(rows, events[CONDITIONS].origin, summary)
    # What is dated after its visit's end was not known at the discharge, so it is a visit of its own.
    linked = rows["date"] <= rows["end"]
    rows.loc[~linked, visits.columns.drop("person_id")] = np.nan
    rows["time"] = rows["end"].fillna(rows["date"])
    frame = pd.DataFrame({"patient_id": rows["person_id"], "visit_id": rows["visit_occurrence_id"].fillna("")})
    frame = frame.assign(time=as_dates(rows["time"]), code=rows["code"], system=rows["system"])
    if wanted.attributes:
        offered = attributes_of(rows.join(people.set_index("person_id"), on="person_id"), concepts["concept_name"])
        frame = frame.assign(**wanted.chosen(offered, "omop"))
    origin, subgroups = events[CONDITIONS].origin, described_people(people, concepts["concept_name"])
    tables = {
        "visits": Table(frame, origin),
        "patients": Table(pd.DataFrame({"patient_id": people["person_id"], **subgroups}), origin),
        CONCEPTS: Table(concepts_table(rows, edges, concepts["concept_name"]), str(folder)),
    }
    if wanted.stays and len(visits):
        tables["stays"] = stays_of(visits, origin)
    return tables | ({"follow_up": follow_up_of(folder)} if wanted.follow_up else {})


def count_unlinked(rows: pd.DataFrame, origin: str, summary: Summary) -> None:
    unlinked = rows["end"][rows["visit_occurrence_id"] != ""].isna()
    if unlinked.mean() > 0.5:
        raise UserError(f"{origin}: most rows name a visit that VISIT_OCCURRENCE does not have for their person.")
    if unlinked.any():
        summary.notes.append(f"{unlinked.sum():,} rows name a visit that is not there, and stand on their own date.")


def read_or_empty(folder: Path, spec: TableSpec) -> Table:
    chunks = list(read_omop_table(folder, spec))
    table = Table.joined(chunks) if chunks else Table(pd.DataFrame(), str(folder))
    return Table(table.frame.reindex(columns=list(spec.columns), fill_value="").astype(str), table.origin)


def read_events(folder: Path, domain: Domain, wanted: Wanted) -> Table | None:
    concept = f"{domain.stem}{'_source' if wanted.source_codes else ''}_concept_id"
    value = f"{domain.stem}_source_value"
    needed, optional = (value, concept) if wanted.source_codes else (concept, value)
    table = read_or_empty(
        folder, TableSpec(domain.table, ("person_id", domain.date, needed), (optional, "visit_occurrence_id"))
    )
    frame = table.frame.rename(columns={concept: "concept", value: "value"}).drop(columns=domain.date)
    return Table(frame.assign(date=wanted.seconds(table, domain.date)), table.origin) if len(table) else None


def read_visits(folder: Path, wanted: Wanted) -> pd.DataFrame:
    table = read_or_empty(folder, VISITS)
    table.indexed_by("visit_occurrence_id")
    frame = table.frame.assign(
        start=wanted.seconds(table, "visit_start_date"), end=wanted.seconds(table, "visit_end_date")
    )
    for old, new in RENAMED.items():
        frame[new] = frame[new].mask(frame[new] == "", frame.pop(old))
    return frame.drop_duplicates("visit_occurrence_id")


def coded(table: Table, domain: Domain, concepts: pd.DataFrame, wanted: Wanted, summary: Summary) -> pd.DataFrame:
    rows, is_mapped = table.frame, ~table["concept"].isin(NO_CONCEPT)
    if wanted.source_codes:
        known = concepts.reindex(rows["concept"]).set_axis(rows.index)
        prefixes = {name: input_prefix(name) for name in concepts["vocabulary_id"].unique()}
        systems = known["vocabulary_id"].map(prefixes)
        # A procedure's vocabulary, such as SNOMED, may be the conditions' too.
        usable = systems.notna() if domain is CONDITIONS else systems.isin([*INPUT_SYSTEMS, *ICD_SYSTEMS])
        return rows.assign(
            code=known["concept_code"].fillna(rows["value"]), system=systems.where(usable, domain.source_system)
        )
    if domain is CONDITIONS and not is_mapped.any():
        raise UserError(f"{table.origin}: no condition is mapped to a concept. Give --set omop_codes=source.")
    summary.leave_out(f"{domain.table} rows with no standard concept", (~is_mapped).sum())
    return rows.assign(code=rows["concept"], system=domain.standard_system)[is_mapped]


def named(ids: pd.Series, names: pd.Series) -> pd.Series:
    ids = ids.fillna("").astype(str)
    return ids.map(names).astype(str).fillna(ids).mask(ids.isin(NO_CONCEPT), "").astype(str)


def described_people(people: pd.DataFrame, names: pd.Series) -> dict[str, pd.Series]:
    return {
        "sex": named(people["gender_concept_id"].replace(SEXES), names).str.lower(),
        "race": named(people["race_concept_id"], names),
    }


def attributes_of(rows: pd.DataFrame, names: pd.Series) -> dict[str, pd.Series]:
    years = pd.to_datetime(rows["time"], unit="s").dt.year - pd.to_numeric(rows["year_of_birth"], errors="coerce")
    discharge = named(rows["discharged_to_concept_id"], names)
    return described_people(rows, names) | {
        "age": as_whole_numbers(years, rows.index),
        "days_in_hospital": as_whole_numbers(
            days_between(rows["start"].to_numpy(), rows["end"].to_numpy()), rows.index
        ),
        "visit_type": named(rows["visit_concept_id"], names),
        "admitted_from": named(rows["admitted_from_concept_id"], names),
        "discharge": discharge.mask(discharge == "", rows["discharged_to_source_value"].fillna("")),
    }


def stays_of(visits: pd.DataFrame, origin: str) -> Table:
    stays = visits[visits["visit_concept_id"].isin(INPATIENT_VISITS)]
    ending = (
        stays["discharged_to_concept_id"]
        .map(ENDINGS)
        .astype(str)
        .fillna(stays["discharged_to_source_value"])
        .astype(str)
    )
    times = {"admitted": as_dates(stays["start"]), "discharged": as_dates(stays["end"])}
    return Table(
        pd.DataFrame({"patient_id": stays["person_id"], **times, "ending": ending}),
        f"The inpatient visits beside {origin}",
    )


def follow_up_of(folder: Path) -> Table:
    periods, deaths = read_or_empty(folder, PERIODS), read_or_empty(folder, DEATHS)
    parts = [
        periods.frame.set_axis(["patient_id", "start", "end"], axis=1),
        deaths.frame.set_axis(["patient_id", "died"], axis=1),
    ]
    return Table(pd.concat(parts).fillna(""), f"OBSERVATION_PERIOD or DEATH in {folder}")
