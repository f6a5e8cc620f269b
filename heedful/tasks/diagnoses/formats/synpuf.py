"""CMS DE-SynPUF inpatient and outpatient claims: a visit is a claim, and its time is the claim's last day."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.tables.columns import column_key
from heedful.tables.files import find_files
from heedful.tables.reader import read_table
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.wide import Slot, narrowed
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats.clinical import Wanted, as_whole_numbers, days_between

NAMES = {"desynpuf_id": "patient_id", "clm_id": "visit_id", "clm_thru_dt": "time"}
DIAGNOSES = {f"icd9_dgns_cd_{slot}": "icd9" for slot in range(1, 11)}
PROCEDURES = {f"icd9_prcdr_cd_{slot}": "ICD9PROC" for slot in range(1, 7)}
PROCEDURES |= {f"hcpcs_cd_{slot}": "HCPCS" for slot in range(1, 46)}
ADMITTED, FIRST_CODE = "clm_admsn_dt", "icd9_dgns_cd_1"  # only inpatient claims have the first
BENEFICIARIES = clinical_table("beneficiaries", ("desynpuf_id", "bene_death_dt"))


def read_synpuf(path: Path, summary: Summary, wanted: Wanted) -> dict[str, Table]:
    files = find_files(path, "*inpatient_claims*", "*outpatient_claims*") if path.is_dir() else [path]
    if not files:
        raise UserError(f"--format synpuf found no file named like *_Inpatient_Claims_*.csv in {path}.")
    systems = DIAGNOSES | (PROCEDURES if wanted.procedures_and_drugs else {})
    optional = dict.fromkeys([*systems, ADMITTED, *map(column_key, (*wanted.attributes, *wanted.optional_attributes))])
    spec = clinical_table("claims", (*NAMES, FIRST_CODE), tuple(name for name in optional if name != FIRST_CODE))
    claims = Table.joined([read_table(file, replace(spec, describes=wanted.every_attribute)) for file in files])
    frame, offered = claims.frame.rename(columns=NAMES), dict(claims.frame.items())
    if wanted.any_attribute:
        days = days_between(wanted.seconds(claims, ADMITTED), wanted.seconds(claims, "clm_thru_dt"))
        offered["days_in_hospital"] = as_whole_numbers(days, frame.index)
    heads = frame[list(NAMES.values())].assign(**wanted.chosen(offered, "synpuf", [*NAMES, *DIAGNOSES, *PROCEDURES]))
    slots = {slot: Slot(slot, system, slot) for slot, system in systems.items() if slot in frame}
    wide = pd.concat([heads, frame[list(slots)]], axis=1).set_axis(range(2, len(frame) + 2))
    summary.count("claims", len(claims))
    numeric = claims.stored_as_numbers & {FIRST_CODE}
    origin = str(files[0]) if len(files) == 1 else f"{path}, counting its claims files as one"
    tables = {"visits": narrowed(Table(wide, origin, numeric), replace(spec, wide="code"), slots)}
    if wanted.stays and ADMITTED in frame:
        stays = frame[frame[ADMITTED] != ""].rename(columns={ADMITTED: "admitted", "time": "discharged"})
        tables["stays"] = Table(stays[["patient_id", "admitted", "discharged"]], str(path))
    if wanted.follow_up and path.is_dir() and (files := find_files(path, "*beneficiary_summary*")):
        people = Table.joined([read_table(file, BENEFICIARIES) for file in files])
        tables["follow_up"] = Table(people.frame.set_axis(["patient_id", "died"], axis=1), people.origin)
    return tables
