"""The eICU Collaborative Research Database. It has no dates: a time is minutes from a stay's admission to its unit."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.ragged import Floats
from heedful.tables.dataset import Tables
from heedful.tables.files import find_files, required_file
from heedful.tables.reader import read_chunks, read_table
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats.clinical import Wanted, as_dates, as_whole_numbers, days_between
from heedful.tasks.diagnoses.formats.measured import Collector, result_of

UNIT, STAY = "patientunitstayid", "patienthealthsystemstayid"
AT_ADMISSION = {
    "age": "age",
    "sex": "gender",
    "unit_type": "unittype",
    "admitted_from": "unitadmitsource",
    "weight": "admissionweight",
    "height": "admissionheight",
}
ATTRIBUTES = AT_ADMISSION | {"ethnicity": "ethnicity", "discharge": "hospitaldischargelocation"}
PATIENTS = clinical_table(
    "patient",
    (UNIT, STAY, "uniquepid", "hospitaladmitoffset", "hospitaldischargeoffset"),
    ("unitadmittime24", "hospitaldischargestatus", *ATTRIBUTES.values()),
)
DIAGNOSES = clinical_table("diagnosis", (UNIT, "icd9code"))
DRUGS = clinical_table("medication", (UNIT, "drugname"), ("drugordercancelled",))
LABS = clinical_table(
    "lab",
    (UNIT, "labresultoffset", "labname"),
    ("labresult", "labresulttext", "labmeasurenamesystem", "labresultrevisedoffset"),
)
VITAL_SIGNS = [
    clinical_table(
        "vitalperiodic",
        (UNIT, "observationoffset"),
        ("temperature", "sao2", "heartrate", "respiration", "systemicsystolic", "systemicdiastolic", "systemicmean"),
    ),
    clinical_table(
        "vitalaperiodic",
        (UNIT, "observationoffset"),
        ("noninvasivesystolic", "noninvasivediastolic", "noninvasivemean"),
    ),
]
MADE_UP_DAY = datetime(2100, 7, 1, tzinfo=UTC).timestamp()
ICD9 = r"\d|V\d\d|E\d{3}"


def read_eicu(folder: Path, summary: Summary, wanted: Wanted) -> Tables:
    """A stay runs from the first admission to a unit until the discharge from hospital, and is one visit."""
    if wanted.follow_up:
        raise UserError(
            "eICU does not say when a patient's stays were, or what followed them. Predict something of one stay, "
            "as with --set labels=mortality or labels=long_stay, without horizon_days."
        )
    table = read_table(required_file(folder, PATIENTS.name, "eicu"), PATIENTS)
    units = units_of(table, summary)
    stays = units.drop_duplicates("uniquepid")
    patients, admitted = stays["uniquepid"], stays["start"].to_numpy()
    discharged = admitted + seconds_in(stays["hospitaldischargeoffset"])
    offered = {ours: stays[theirs] for ours, theirs in ATTRIBUTES.items()}
    offered["age"] = offered["age"].str.replace(r"^>\s*89$", "90", regex=True)
    offered["days_in_hospital"] = as_whole_numbers(days_between(admitted, discharged), stays.index)
    heads = pd.DataFrame({"patient_id": patients, "time": as_dates(discharged), **wanted.chosen(offered, "eicu")})
    codes = pd.concat(
        [pd.DataFrame(columns=["patient_id", "code", "system"], dtype=str), *codes_of(folder, units, wanted)]
    )
    frames = {
        "visits": heads.merge(codes.drop_duplicates(), how="left").fillna(""),
        "patients": pd.DataFrame(
            {"patient_id": patients} | {name: offered[name] for name in ("age", "sex", "ethnicity")}
        ),
    }
    if wanted.stays:
        status, place = stays["hospitaldischargestatus"], stays["hospitaldischargelocation"]
        ending = place.replace("Other Hospital", "transferred").mask(status == "Expired", "died")
        # A stay whose end is not known counts as one that has not ended.
        times = {"admitted": as_dates(admitted), "discharged": heads["time"].mask((status == "") & (place == ""), "")}
        frames["stays"] = pd.DataFrame({"patient_id": patients, **times, "ending": ending})
    measured = Collector(folder, summary, wanted)
    measured.add_each(measurements_of(folder, units))
    if wanted.at_admission:
        measured.add_admissions(patients, as_dates(admitted), {name: offered[name] for name in AT_ADMISSION})
    summary.notes.append("eICU has no dates, so every first admission to a unit is put on one made-up day.")
    return {
        name: Table(frame.reset_index(drop=True), table.origin) for name, frame in frames.items()
    } | measured.tables()


def seconds_in(minutes: pd.Series) -> Floats:
    return 60 * pd.to_numeric(minutes, errors="coerce").to_numpy(dtype=float)


def units_of(table: Table, summary: Summary) -> pd.DataFrame:
    """The unit stays of one hospital stay for each patient, in order, each with its `start`.

    A patient's hospital stays cannot be put in order. The one with the lowest id is kept, whatever became of it.
    """
    table = summary.drop_incomplete(table, "patient", "uniquepid", STAY)
    units = table.indexed_by(UNIT).reindex(columns=list(PATIENTS.columns[1:]), fill_value="").astype(str)
    table = Table(units.reset_index(), table.origin)
    units = units.assign(stay=table.numbers(STAY), since=-60 * table.numbers("hospitaladmitoffset"))
    is_kept = units["stay"] == units.groupby("uniquepid")["stay"].transform("min")
    summary.leave_out("further hospital stays, which eICU does not put in order", units["stay"][~is_kept].nunique())
    units = units[is_kept].sort_values(["uniquepid", "since", UNIT])
    first = units.groupby("uniquepid")[["since", "unitadmittime24"]].transform("first")
    clock = pd.to_timedelta(first["unitadmittime24"], errors="coerce").dt.total_seconds().fillna(0)
    # A second is added, or an admission at midnight would pass for one that has only a date.
    return units.assign(start=MADE_UP_DAY + clock + (clock == 0) + units["since"] - first["since"])


def rows_in(folder: Path, spec: TableSpec, units: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Of the unit stays that are kept, each with its patient and the `start` of its stay."""
    for file in find_files(folder, spec.name, f"{spec.name}[_-]*"):
        for chunk in read_chunks(file, spec):
            rows = chunk.frame.reindex(columns=list(spec.columns), fill_value="").astype(str).reset_index(drop=True)
            yield rows.join(units[["uniquepid", "start"]], on=UNIT, how="inner").rename(
                columns={"uniquepid": "patient_id"}
            )


def codes_of(folder: Path, units: pd.DataFrame, wanted: Wanted) -> Iterator[pd.DataFrame]:
    """A cell says the same in ICD-9 and in ICD-10. The latter is often cut short, so it is only a fallback."""
    for rows in rows_in(folder, DIAGNOSES, units):
        rows = rows.assign(code=rows["icd9code"].str.split(",")).explode("code")
        rows["code"] = rows["code"].astype(str).str.strip()
        is_icd9 = rows["code"].str.match(ICD9)
        rows["system"] = is_icd9.map({True: "icd9", False: "icd10"}).astype(str)
        yield rows.loc[
            (is_icd9 | ~is_icd9.groupby(level=0).transform("any")) & (rows["code"] != ""),
            ["patient_id", "code", "system"],
        ]
    for rows in rows_in(folder, DRUGS, units) if wanted.procedures_and_drugs else ():
        rows = rows[(rows["drugname"] != "") & (rows["drugordercancelled"].str.lower() != "yes")]
        yield rows[["patient_id"]].assign(code=rows["drugname"], system="DRUG").drop_duplicates()


def measurements_of(folder: Path, units: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A laboratory result was known when it was last entered, which is after the sample was drawn."""
    for rows in rows_in(folder, LABS, units):
        offsets = pd.DataFrame({name: seconds_in(rows[name]) for name in ("labresultoffset", "labresultrevisedoffset")})
        yield rows.assign(
            time=as_dates(rows["start"].to_numpy() + offsets.max(axis=1).to_numpy()),
            name=rows["labname"].str.removeprefix("-"),
            value=result_of(rows["labresult"], rows["labresulttext"]),
            unit=rows["labmeasurenamesystem"],
        )
    for spec in VITAL_SIGNS:
        for rows in rows_in(folder, spec, units):
            rows["time"] = as_dates(rows["start"] + seconds_in(rows["observationoffset"]))
            yield rows.melt(["patient_id", "time"], list(spec.optional), "name").query("value != ''")
