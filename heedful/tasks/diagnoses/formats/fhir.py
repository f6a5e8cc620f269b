"""FHIR R4, as a bulk export's NDJSON files or as bundles. A visit is an encounter, with its parts, at its end."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import INPUT_SYSTEMS, input_id
from heedful.ragged import Floats
from heedful.tables.dataset import Tables
from heedful.tables.epochs import DAY, YEAR
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import parse_dates
from heedful.tasks.diagnoses.columns import CONCEPTS
from heedful.tasks.diagnoses.formats.clinical import (
    Wanted,
    as_dates,
    as_whole_numbers,
    days_between,
    is_death,
    with_everyone,
)
from heedful.tasks.diagnoses.formats.fhir_resources import Resources
from heedful.tasks.diagnoses.formats.measured import Collector

INPATIENT = ("IMP", "ACUTE", "NONAC", "OBSENC", "SS")
ENDINGS = {"exp": "died", "other-hcf": "transferred"}
MAX_NESTING = 10
ADVICE = {"stays": "No Encounter has an inpatient class, such as IMP, or a `hospitalization`."}


def read_fhir(path: Path, summary: Summary, wanted: Wanted) -> Tables:
    resources = Resources(path, wanted.procedures_and_drugs, bool(wanted.measurements))
    if not resources.versions:
        raise UserError(
            f"--format fhir needs .ndjson files or .json bundles of R4, and {path} has none. Unpack any archive."
        )
    for what, number in resources.left_out.items():
        summary.leave_out(what, number)
    found = resources.frames()
    people = found["patients"].set_index("patient_id")
    people = people.assign(born=parse_dates(people["born"]), died=seconds_in(people["died"]))
    encounters = encounters_of(found["encounters"], people)
    events = events_of(found, encounters, summary)
    wholes = encounters[encounters["whole"] == encounters.index]
    uncoded = wholes[~wholes.index.isin(events["visit_id"].unique()) & wholes["discharged"].notna()]
    uncoded = (
        uncoded[["patient_id"]].assign(time=uncoded["discharged"], code="", system="").reset_index(names="visit_id")
    )
    rows = pd.concat([events[list(uncoded)], uncoded], ignore_index=True)
    own = wholes.reindex(rows["visit_id"]).set_axis(rows.index)
    offered = described(rows["patient_id"], rows["time"], people) | {
        "days_in_hospital": as_whole_numbers(days_between(own["admitted"], own["discharged"]), rows.index).where(
            own["is_stay"].eq(True), ""
        ),
        "visit_type": own["kind"].fillna(""),
        "discharge": own["ending"].fillna(""),
    }
    visits = rows.assign(time=as_dates(rows["time"]), **wanted.chosen(offered, "fhir"))
    frames = {"patients": people[["sex"]].reset_index(), CONCEPTS: concepts_of(events)}
    stays, measured = wholes[wholes["is_stay"]].reset_index(drop=True), Collector(path, summary, wanted)
    if wanted.stays and len(stays):
        frames["stays"] = stays[["patient_id", "ending"]].assign(
            **{end: as_dates(stays[end]) for end in ("admitted", "discharged")}
        )
    if wanted.follow_up:
        deaths = pd.concat(
            [people["died"], stays[is_death(stays["ending"])].set_index("patient_id")["discharged"]]
        ).dropna()
        frames["follow_up"] = pd.DataFrame({"patient_id": deaths.index.astype(str), "died": as_dates(deaths)})
    values = found["observations"]
    measured.add(values.assign(time=as_dates(np.fmax(seconds_in(values["effective"]), seconds_in(values["issued"])))))
    if wanted.at_admission:
        facts = described(stays["patient_id"], stays["admitted"], people)
        measured.add_admissions(stays["patient_id"], as_dates(stays["admitted"]), facts)
    everyone = pd.concat([found[name]["patient_id"] for name in ("patients", "encounters", "events")])
    tables = {name: Table(frame, str(path)) for name, frame in frames.items()} | measured.tables()
    return tables | {"visits": Table(with_everyone(visits, everyone), str(path), advice=ADVICE)}


def seconds_in(cells: pd.Series) -> Floats:
    """A year or a month alone, which FHIR allows, does not say what was known by a day."""
    return parse_dates(cells.where(cells.str.len() >= len("2024-03-01"), ""))


def described(patients: pd.Series, times: pd.Series, people: pd.DataFrame) -> dict[str, pd.Series]:
    own = people.reindex(patients).set_axis(patients.index)
    return {"age": as_whole_numbers((times - own["born"]) / YEAR, own.index), "sex": own["sex"].fillna("")}


def encounters_of(rows: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """By id. `whole` is the outermost that each is a part of, and `is_stay` whether it is a stay in hospital."""
    rows = rows[rows["id"] != ""].set_index("id")
    rows = rows.assign(admitted=seconds_in(rows["admitted"]), discharged=seconds_in(rows["discharged"]))
    ids = rows.index.to_series()
    parents = whole = rows["part_of"].where(rows["part_of"].isin(ids), ids)
    for _ in range(MAX_NESTING):
        whole = whole.map(parents).astype(str)
    # An emergency visit says where its patient went too. It was a stay only if it had parts, or lasted a day.
    is_brief = ~ids.isin(whole[whole != ids]) & ~(rows["discharged"] - rows["admitted"] >= DAY)
    is_stay = rows["kind"].isin(INPATIENT) | (rows["is_in_hospital"] == "True") & ~((rows["kind"] == "EMER") & is_brief)
    deaths = rows["patient_id"].map(people["died"]).astype(float) // DAY
    died = (rows["ending"] == "") & deaths.between(rows["admitted"] // DAY, rows["discharged"] // DAY)
    return rows.assign(whole=whole, is_stay=is_stay, ending=rows["ending"].replace(ENDINGS).mask(died, "died"))


def events_of(found: dict[str, pd.DataFrame], encounters: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Each with its `visit_id` and `time`."""
    rows, drugs = found["events"], found["medications"].query("medication != ''").set_index("medication")
    is_named = rows["medication"].isin(drugs.index)
    rows.loc[is_named, list(drugs)] = drugs.loc[rows["medication"][is_named]].to_numpy()
    summary.leave_out("conditions, procedures and drugs with no code", (rows["code"] == "").sum())
    rows = rows[rows["code"] != ""].assign(date=lambda own: seconds_in(own["date"]))
    rows["visit_id"] = rows["encounter"].map(encounters["whole"]).astype(str).fillna("")
    # A stay's final diagnoses take the place of the working ones of its emergency visit or its ward.
    is_diagnosis, is_of_whole = rows["is_diagnosis"] == "True", rows["encounter"] == rows["visit_id"]
    has_final = rows["visit_id"].isin(rows["visit_id"][is_diagnosis & is_of_whole & (rows["visit_id"] != "")].unique())
    summary.leave_out(
        "conditions of a part of a stay that has conditions of its own",
        (is_working := is_diagnosis & ~is_of_whole & has_final).sum(),
    )
    rows = rows[~is_working].reset_index(drop=True)
    rows["visit_id"] = rows["visit_id"].mask(rows["visit_id"] == "", stays_holding(rows, encounters))
    own = encounters.reindex(rows["visit_id"]).set_axis(rows.index)
    # What is dated after its encounter's end was not known then, so it is a visit of its own.
    is_late = rows["date"] // DAY > own["discharged"] // DAY
    rows["visit_id"] = rows["visit_id"].mask(is_late, "")
    rows["time"] = own["discharged"].mask(is_late).fillna(rows["date"]).fillna(own["admitted"])
    summary.leave_out("conditions, procedures and drugs with no date and no encounter", rows["time"].isna().sum())
    rows = rows.dropna(subset="time")
    return rows.assign(time=rows.groupby(["patient_id", "visit_id", rows["time"] // DAY])["time"].transform("max"))


def stays_holding(rows: pd.DataFrame, encounters: pd.DataFrame) -> pd.Series:
    """The stay in whose days each row is dated, or its own drugs would be the history for its diagnoses."""
    stays = encounters[encounters["is_stay"] & (encounters["whole"] == encounters.index)].dropna(subset="admitted")
    days = rows[["patient_id"]].assign(day=rows["date"] // DAY).dropna().sort_values("day")
    stays = stays[["patient_id", "whole", "discharged"]].assign(day=stays["admitted"] // DAY).sort_values("day")
    found = pd.merge_asof(days, stays, on="day", by="patient_id").set_axis(days.index)
    return found["whole"].where(found["day"] <= found["discharged"] // DAY).reindex(rows.index).fillna("")


def concepts_of(events: pd.DataFrame) -> pd.DataFrame:
    named = events[~events["system"].isin(["", *ICD_SYSTEMS]) & (events["name"] != "")]
    named = named.sort_values("name").drop_duplicates(["system", "code"])
    ids = [
        input_id(system, code) if system in INPUT_SYSTEMS else f"{system}:{code}"
        for system, code in zip(named["system"], named["code"], strict=True)
    ]
    return pd.DataFrame({"child": ids, "parent": "", "name": named["name"].array}, dtype=str).drop_duplicates("child")
