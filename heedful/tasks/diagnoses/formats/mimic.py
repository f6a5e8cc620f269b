"""MIMIC-III and MIMIC-IV: a visit is an admission, and its time is the discharge."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.systems import input_id
from heedful.tables.databases import Query
from heedful.tables.dataset import Tables
from heedful.tables.epochs import YEAR
from heedful.tables.reader import Folder, read_chunks, read_table
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tasks.diagnoses.columns import CONCEPTS, clinical_table
from heedful.tasks.diagnoses.formats.clinical import (
    Wanted,
    as_whole_numbers,
    days_between,
    is_death,
    with_everyone,
)
from heedful.tasks.diagnoses.formats.measured import Collector
from heedful.tasks.diagnoses.formats.mimic_measurements import located, measurements_of

SUBGROUPS = ("race", "ethnicity", "insurance", "gender", "anchor_age")
ADMISSIONS = clinical_table("admissions", ("subject_id", "hadm_id", "dischtime"), describes=True)
PATIENTS = clinical_table("patients", ("subject_id",), describes=True)
CODES = ("icd_code", "icd_version", "icd9_code")
DIAGNOSES, PROCEDURES = (clinical_table(name, ("hadm_id",), CODES) for name in ("diagnoses_icd", "procedures_icd"))
PROCEDURE_NAMES = clinical_table("d_icd_procedures", ("long_title",), CODES)
PRESCRIPTIONS = clinical_table("prescriptions", ("hadm_id", "drug"))
PROCEDURE_SYSTEMS = {"9": "ICD9PROC", "10": "ICD10PCS"}
REPEATS = ("row_id", "subject_id", "hadm_id", "gender", "discharge_location", "anchor_age", "anchor_year")
AT_ADMISSION = ("age", "sex", "admission_type", "admission_location")
OLDEST = 91  # both versions hide ages above 89


def read_mimic(folder: Folder, summary: Summary, wanted: Wanted) -> Tables:
    admissions, diagnoses = (read_table(required(folder, spec), spec) for spec in (ADMISSIONS, DIAGNOSES))
    admissions.refuse(admissions["hadm_id"].duplicated(), "hadm_id", "is repeated.")
    people = admissions["subject_id"]
    if file := located(folder, PATIENTS):
        patients = read_table(file, PATIENTS).indexed_by("subject_id").drop(columns="row_id", errors="ignore")
        people = patients.index.to_series().reset_index(drop=True)
        admissions = Table(admissions.frame.join(patients, on="subject_id").fillna(""), admissions.origin)
    rows = [coded(diagnoses).assign(hadm_id=diagnoses["hadm_id"])]
    rows += procedures_and_drugs(folder) if wanted.procedures_and_drugs else []
    uncoded = admissions.frame[~admissions["hadm_id"].isin(pd.concat([part["hadm_id"] for part in rows]).unique())]
    rows.append(uncoded[["hadm_id"]].assign(code="", system=""))
    stays = pd.DataFrame({"patient_id": admissions["subject_id"], "time": admissions["dischtime"]})
    stays = stays.assign(**wanted.chosen(attributes_of(admissions, wanted), "mimic", REPEATS))
    stays = stays.set_axis(admissions["hadm_id"])
    visits = pd.concat(rows).join(stays, on="hadm_id").rename(columns={"hadm_id": "visit_id"})
    numeric = frozenset({"code"} if diagnoses.stored_as_numbers & {"icd_code", "icd9_code"} else ())
    table = summary.drop(
        Table(visits, diagnoses.origin, numeric), visits["patient_id"].isna(), "codes with no admission"
    )
    table = replace(table, frame=with_everyone(table.frame, people))
    first = admissions.frame.sort_values(["dischtime", "hadm_id"]).drop_duplicates("subject_id")
    first = first.rename(columns={"subject_id": "patient_id"})
    tables = {"visits": table, "patients": Table(first.filter(["patient_id", *SUBGROUPS]), admissions.origin)}
    if wanted.stays:
        tables["stays"] = stays_of(admissions)
    if wanted.follow_up:
        dead = admissions.frame[is_death(endings_of(admissions))]
        deaths = [
            first.filter(["patient_id", "dod"]),
            dead[["subject_id", "dischtime"]].set_axis(["patient_id", "dod"], axis=1),
        ]
        tables["follow_up"] = Table(pd.concat(deaths).fillna("").rename(columns={"dod": "died"}), admissions.origin)
    if wanted.procedures_and_drugs and (file := located(folder, PROCEDURE_NAMES)):
        tables[CONCEPTS] = procedure_names(read_table(file, PROCEDURE_NAMES))
    measured = Collector(folder, summary, wanted)
    measured.add_each(measurements_of(folder, wanted))
    if wanted.at_admission:
        offered = attributes_of(admissions, replace(wanted, every_attribute=True), "admittime")
        facts = {name: offered[name] for name in AT_ADMISSION if name in offered}
        measured.add_admissions(admissions["subject_id"], admissions["admittime"], facts)
    return tables | measured.tables()


def coded(table: Table) -> pd.DataFrame:
    if {"icd_code", "icd_version"} <= set(table.frame):
        return pd.DataFrame({"code": table["icd_code"], "system": table["icd_version"]})
    if "icd9_code" in table.frame:
        return pd.DataFrame({"code": table["icd9_code"], "system": "icd9"})
    raise UserError(f"{table.origin} has neither icd_code and icd_version (MIMIC-IV) nor icd9_code (MIMIC-III).")


def as_procedures(table: Table) -> pd.DataFrame:
    rows = coded(table)
    return rows.assign(system=rows["system"].str.removeprefix("icd").replace(PROCEDURE_SYSTEMS))


def procedures_and_drugs(folder: Folder) -> Iterator[pd.DataFrame]:
    if file := located(folder, PROCEDURES):
        procedures = read_table(file, PROCEDURES)
        yield as_procedures(procedures).assign(hadm_id=procedures["hadm_id"])
    if file := located(folder, PRESCRIPTIONS):
        for chunk in read_chunks(file, PRESCRIPTIONS):
            yield chunk.frame.drop_duplicates().rename(columns={"drug": "code"}).assign(system="DRUG")


def procedure_names(table: Table) -> Table:
    rows = as_procedures(table)
    ids = list(map(input_id, rows["system"].tolist(), rows["code"].tolist()))
    return Table(pd.DataFrame({"child": ids, "parent": "", "name": table["long_title"]}), table.origin)


def attributes_of(admissions: Table, wanted: Wanted, age_at: str = "dischtime") -> dict[str, pd.Series]:
    frame = admissions.frame
    offered = dict(frame.items())
    if wanted.any_attribute:
        admitted, discharged, now = (
            wanted.seconds(admissions, column) for column in ("admittime", "dischtime", age_at)
        )
        offered["days_in_hospital"] = as_whole_numbers(days_between(admitted, discharged), frame.index)
        if {"anchor_age", "anchor_year"} <= offered.keys():
            age, year = (pd.to_numeric(frame[name], errors="coerce") for name in ("anchor_age", "anchor_year"))
            offered["age"] = as_whole_numbers(age + pd.to_datetime(now, unit="s").year - year, frame.index)
        elif "dob" in offered:
            ages = np.minimum(OLDEST, (now - wanted.seconds(admissions, "dob", births=True)) / YEAR)
            offered["age"] = as_whole_numbers(ages, frame.index)
    others = {"sex": "gender", "discharge": "discharge_location"}
    return offered | {ours: offered[theirs] for ours, theirs in others.items() if theirs in offered}


def endings_of(admissions: Table) -> pd.Series:
    frame = admissions.frame.reindex(columns=["deathtime", "hospital_expire_flag", "discharge_location"], fill_value="")
    return frame["discharge_location"].mask((frame["deathtime"] != "") | (frame["hospital_expire_flag"] == "1"), "died")


def stays_of(admissions: Table) -> Table:
    if "admittime" not in admissions.frame:
        raise UserError(f"{admissions.origin} has no column 'admittime', which says when a stay began.")
    columns = {"patient_id": "subject_id", "admitted": "admittime", "discharged": "dischtime"}
    stays = pd.DataFrame({ours: admissions[theirs] for ours, theirs in columns.items()})
    return Table(stays.assign(ending=endings_of(admissions)), admissions.origin)


def required(folder: Folder, spec: TableSpec) -> Path | Query:
    if found := located(folder, spec):
        return found
    name = spec.name
    raise UserError(
        f"--format mimic needs a folder with {name}.csv or {name}.csv.gz in it or in hosp/, unlike {folder}."
    )
