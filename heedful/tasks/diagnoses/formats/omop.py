"""The OMOP Common Data Model, 5.3 and 5.4. A visit's time is its last day, since only dates are required there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import INPUT_SYSTEMS, input_prefix
from heedful.tables.dataset import Tables
from heedful.tables.reader import Folder
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.columns import CONCEPTS, clinical_table
from heedful.tasks.diagnoses.formats.clinical import (
    Wanted,
    as_dates,
    as_whole_numbers,
    days_between,
    is_death,
    with_everyone,
)
from heedful.tasks.diagnoses.formats.measured import Collector
from heedful.tasks.diagnoses.formats.omop_measurements import measurements_of
from heedful.tasks.diagnoses.formats.omop_visits import endings_of, read_visits, stays_of
from heedful.tasks.diagnoses.formats.omop_vocabulary import (
    NO_CONCEPT,
    concept_rows,
    concepts_table,
    parents_above,
    read_or_empty,
)


class Domain(NamedTuple):
    table: str
    stem: str
    date: str
    standard_system: str
    source_system: str  # of a source code whose vocabulary is not known


CONDITIONS = Domain("condition_occurrence", "condition", "condition_start_date", "OMOP", "")
PROCEDURES = Domain("procedure_occurrence", "procedure", "procedure_date", "OMOP_PROCEDURE", "PROCEDURE")
DRUGS = Domain("drug_exposure", "drug", "drug_exposure_start_date", "OMOP_DRUG", "DRUG")
PEOPLE = clinical_table("person", ("person_id",), ("gender_concept_id", "year_of_birth", "race_concept_id"))
DEATHS = clinical_table("death", ("person_id", "death_date"))
PERIODS = clinical_table(
    "observation_period", ("person_id", "observation_period_start_date", "observation_period_end_date")
)
AT_ADMISSION = ("age", "sex", "admitted_from")
SEXES = {"8507": "male", "8532": "female"}
ADVICE = {
    "system": "Put CONCEPT in the folder, with the rows of the source concepts, since it gives each code's vocabulary.",
    "stays": "VISIT_OCCURRENCE has no visit of concept 9201, 262 or 8717, or of one under them in CONCEPT_ANCESTOR.",
}


def read_omop(folder: Folder, summary: Summary, wanted: Wanted) -> Tables:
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
    by_visit = visits.set_index(keys := ["person_id", "visit_occurrence_id"])
    rows = rows.join(by_visit, on=keys)
    if len(visits):
        count_unlinked(rows, events[CONDITIONS].origin, summary)
    # What is dated after its visit's end was not known at the discharge, so it is a visit of its own.
    linked = rows["visit_concept_id"].notna() & ~(rows["date"] > rows["end"])
    rows.loc[~linked, visits.columns.drop("person_id")] = np.nan
    uncoded = visits[~visits["visit_occurrence_id"].isin(rows["visit_occurrence_id"].unique()) & visits["end"].notna()]
    rows = pd.concat([rows, uncoded.assign(code="", system="", concept="")])
    rows["time"] = rows["end"].fillna(rows["date"])
    frame = pd.DataFrame({"patient_id": rows["person_id"], "visit_id": rows["visit_occurrence_id"].fillna("")})
    frame = frame.assign(time=as_dates(rows["time"]), code=rows["code"], system=rows["system"])
    if wanted.any_attribute:
        offered = attributes_of(rows.join(people.set_index("person_id"), on="person_id"), concepts["concept_name"])
        frame = frame.assign(**wanted.chosen(offered, "omop"))
    origin, subgroups = events[CONDITIONS].origin, described_people(people, concepts["concept_name"])
    everyone = pd.concat([table["person_id"] for table in (people, visits, *events.values())])
    tables = {
        "visits": Table(with_everyone(frame, everyone), origin, advice=ADVICE),
        "patients": Table(pd.DataFrame({"patient_id": people["person_id"], **subgroups}), origin),
        CONCEPTS: Table(concepts_table(rows, edges, concepts["concept_name"]), str(folder)),
    }
    if wanted.stays and len(found := stays_of(folder, visits, concepts["concept_name"], summary, wanted)):
        tables["stays"] = found
    measured = Collector(folder, summary, wanted)
    measured.add_each(measurements_of(folder))
    if wanted.at_admission and (stays := tables.get("stays")):
        starts = visits.loc[stays.frame.index].join(people.set_index("person_id"), on="person_id")
        offered = attributes_of(starts.assign(time=starts["start"]), concepts["concept_name"])
        measured.add_admissions(stays["patient_id"], stays["admitted"], {name: offered[name] for name in AT_ADMISSION})
    if wanted.follow_up:
        tables["follow_up"] = follow_up_of(folder, visits, concepts["concept_name"], wanted)
    return tables | measured.tables()


def count_unlinked(rows: pd.DataFrame, origin: str, summary: Summary) -> None:
    unlinked = rows["visit_concept_id"][rows["visit_occurrence_id"] != ""].isna()
    if unlinked.mean() > 0.5:
        raise UserError(f"{origin}: most rows name a visit that VISIT_OCCURRENCE does not have for their person.")
    if unlinked.any():
        summary.notes.append(f"{unlinked.sum():,} rows name a visit that is not there, and stand on their own date.")


def read_events(folder: Folder, domain: Domain, wanted: Wanted) -> Table | None:
    concept = f"{domain.stem}{'_source' if wanted.source_codes else ''}_concept_id"
    value = f"{domain.stem}_source_value"
    needed, optional = (value, concept) if wanted.source_codes else (concept, value)
    table = read_or_empty(
        folder, clinical_table(domain.table, ("person_id", domain.date, needed), (optional, "visit_occurrence_id"))
    )
    frame = table.frame.rename(columns={concept: "concept", value: "value"}).drop(columns=domain.date)
    return Table(frame.assign(date=wanted.seconds(table, domain.date)), table.origin) if len(table) else None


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


def place_named(ids: pd.Series, names: pd.Series, source: pd.Series | str) -> pd.Series:
    """The standard has no concept for home, and writes 0. A source value then says more, as 0 is also "not mapped"."""
    places = named(ids, names)
    places = places.mask(places == "", source)
    return places.mask((places == "") & (ids == "0"), "home")


def described_people(people: pd.DataFrame, names: pd.Series) -> dict[str, pd.Series]:
    return {
        "sex": named(people["gender_concept_id"].replace(SEXES), names).str.lower(),
        "race": named(people["race_concept_id"], names),
    }


def attributes_of(rows: pd.DataFrame, names: pd.Series) -> dict[str, pd.Series]:
    years = pd.to_datetime(rows["time"], unit="s").dt.year - pd.to_numeric(rows["year_of_birth"], errors="coerce")
    source = rows["discharged_to_source_value"].fillna("")
    discharge = place_named(rows["discharged_to_concept_id"], names, source)
    return described_people(rows, names) | {
        "age": as_whole_numbers(years, rows.index),
        "days_in_hospital": as_whole_numbers(
            days_between(rows["start"].to_numpy(), rows["end"].to_numpy()), rows.index
        ),
        "visit_type": named(rows["visit_concept_id"], names),
        "admitted_from": place_named(rows["admitted_from_concept_id"], names, ""),
        "discharge": discharge,
    }


def follow_up_of(folder: Folder, visits: pd.DataFrame, names: pd.Series, wanted: Wanted) -> Table:
    """A death may be recorded only as the end of a visit."""
    periods, deaths = read_or_empty(folder, PERIODS), read_or_empty(folder, DEATHS)
    start, end = (as_dates(wanted.seconds(periods, column)) for column in PERIODS.required[1:])
    last_visits = visits[is_death(endings_of(visits, names))]
    parts = [
        pd.DataFrame({"patient_id": periods["person_id"], "start": start, "end": end}),
        pd.DataFrame({"patient_id": deaths["person_id"], "died": as_dates(wanted.seconds(deaths, "death_date"))}),
        pd.DataFrame({"patient_id": last_visits["person_id"], "died": as_dates(last_visits["end"])}),
    ]
    return Table(pd.concat(parts).fillna(""), f"OBSERVATION_PERIOD or DEATH in {folder}")
