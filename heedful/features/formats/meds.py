"""MEDS, the Medical Event Data Standard: a folder with `data/` and `metadata/`, or one file of events.

The standard fixes the columns and leaves the codes free. Those read here are the ones that its own tools write:
`DIAGNOSIS//ICD//9//4280` from MIMIC, and `ICD9CM/428.0` from OMOP.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.files import find_file, find_files
from heedful.features.formats.clinical import CONCEPTS, YEAR, Wanted, as_dates, as_whole_numbers, days_between
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.reader import read_chunks, read_table
from heedful.features.summary import Summary
from heedful.features.systems import INPUT_SYSTEMS, input_id, input_prefix
from heedful.features.table import Table, TableSpec
from heedful.features.times import DAY

EVENTS = TableSpec("events", ("subject_id", "time", "code"))
CODES = TableSpec("codes", ("code",), ("description", "parent_codes"))
BIRTH, DEATH, SEX, ADMISSION, DISCHARGE = MARKERS = (
    "MEDS_BIRTH",
    "MEDS_DEATH",
    "GENDER",
    "HOSPITAL_ADMISSION",
    "HOSPITAL_DISCHARGE",
)
DIAGNOSIS = r"(?:DIAGNOS[EI]S|CONDITIONS?|DX)"
# From a pattern over the whole code, to the system and the code's own part.
READINGS = (
    (rf"{DIAGNOSIS}//ICD//(9|10)//(.+)", r"ICD\1"),
    (r"PROCEDURE//ICD//(9|10)//(.+)", r"ICD\1PROC"),
    (r"(MEDICATION|DRUG)//(?:START//)?(?!STOP//|END//)([^/]+).*", "DRUG"),
    (rf"(?:(?:{DIAGNOSIS}|PROCEDURE)//)?(ICD[\w-]+|SNOMED|CPT4?|HCPCS|RXNORM|NDC|ATC)//?(.+)", r"\1"),
    (r"(PROCEDURE)//(?:START//)?(?!END//)(.+)", "PROCEDURE"),
    (rf"({DIAGNOSIS})//(.+)", ""),
    (rf"({'|'.join(MARKERS)})(?://?|$)(.*)", r"\1"),
)
OTHER = "OTHER"


def read_meds(path: Path, summary: Summary, wanted: Wanted) -> dict[str, Table]:
    events = read_events(path, summary, wanted)
    markers = {name: events[events["system"] == name] for name in MARKERS}
    rows = events[~events["system"].isin(MARKERS)]
    if rows["system"].isin(list(INPUT_SYSTEMS)).all():
        raise UserError(
            f"{path} has no diagnosis codes, such as DIAGNOSIS//ICD//10//I509, ICD10CM/I50.9 or SNOMED/84114007."
        )
    summary.leave_out("events with no time", rows["time"].isna().sum())
    stays = stays_of(markers[ADMISSION], markers[DISCHARGE])
    rows = within_stays(rows[rows["time"].notna()], stays)
    born, died = (markers[name].groupby("patient_id")["time"].min() for name in (BIRTH, DEATH))
    sexes = markers[SEX].groupby("patient_id")["code"].min()
    offered = {
        "age": as_whole_numbers((rows["time"] - rows["patient_id"].map(born).astype(float)) / YEAR, rows.index),
        "sex": rows["patient_id"].map(sexes).astype(str).fillna(""),
        "days_in_hospital": as_whole_numbers(
            days_between(rows["admitted"].to_numpy(), rows["time"].to_numpy()), rows.index
        ),
        "discharge": rows["ending"].astype(str).fillna(""),
    }
    visits = rows[["patient_id", "code", "system"]].assign(
        time=as_dates(rows["time"]), **wanted.chosen(offered, "meds")
    )
    frames = {"visits": visits, "patients": sexes.rename("sex").reset_index(), CONCEPTS: concepts_of(path, rows)}
    if wanted.stays and len(stays):
        admissions = markers[ADMISSION][["patient_id", "time"]].dropna().rename(columns={"time": "admitted"})
        stays = stays.merge(admissions, how="outer").fillna({"ending": ""})  # with those not yet discharged
        frames["stays"] = stays.assign(admitted=as_dates(stays["admitted"]), discharged=as_dates(stays["discharged"]))
    if wanted.follow_up:
        frames["follow_up"] = pd.DataFrame({"patient_id": died.index, "died": as_dates(died)})
    return {name: Table(frame, str(path)) for name, frame in frames.items()}


def meaning_of(code: str) -> tuple[str, str]:
    """The system and the code within it."""
    for pattern, system in READINGS:
        if match := re.fullmatch(pattern, code, re.IGNORECASE):
            prefix = input_prefix(match.expand(system))
            is_procedure = code.upper().startswith("PROCEDURE") and prefix not in INPUT_SYSTEMS
            return input_prefix(
                f"{prefix}PROC" if prefix in ICD_SYSTEMS else "PROCEDURE"
            ) if is_procedure else prefix, match[2]
    return OTHER, code


def shards_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    shards = sorted((path / "data").rglob("[!._]*.parquet")) or find_files(path, "*")
    if not shards:
        raise UserError(
            f"--format meds needs a file of events, or a folder with Parquet files under data/, unlike {path}."
        )
    return shards


def read_events(path: Path, summary: Summary, wanted: Wanted) -> pd.DataFrame:
    """Only the events in use. Most of a MEDS data set is measurements."""
    parts, meanings = [], dict[str, tuple[str, str]]()
    unwanted = [OTHER, *([] if wanted.procedures_and_drugs else INPUT_SYSTEMS)]
    for chunk in (chunk for shard in shards_of(path) for chunk in read_chunks(shard, EVENTS)):
        places, codes = chunk.distinct("code")
        meanings |= {code: meaning_of(code) for code in codes.tolist() if code not in meanings}
        read = pd.DataFrame([meanings[code] for code in codes.tolist()], columns=["system", "code"], dtype=str)
        used = ~read["system"].isin(unwanted).to_numpy()[places]
        summary.leave_out("events that are not diagnoses, procedures or drugs in use", (~used).sum())
        chunk, read = chunk.where(used), read.iloc[places[used]]
        parts.append(
            read.set_axis(chunk.frame.index).assign(
                patient_id=chunk["subject_id"], time=wanted.seconds(chunk, "time"), event=chunk["code"]
            )
        )
    return pd.concat(parts, ignore_index=True)


def stays_of(admissions: pd.DataFrame, discharges: pd.DataFrame) -> pd.DataFrame:
    """Each discharge with the latest admission before it."""
    starts = admissions[["patient_id", "time"]].dropna().rename(columns={"time": "admitted"}).sort_values("admitted")
    ends = discharges[["patient_id", "time", "code"]].dropna().set_axis(["patient_id", "discharged", "ending"], axis=1)
    ends = ends.sort_values(["discharged", "ending"])
    stays = pd.merge_asof(
        ends, starts, left_on="discharged", right_on="admitted", by="patient_id", allow_exact_matches=False
    )
    return stays.assign(admitted=stays["admitted"].fillna(stays["discharged"]))


def within_stays(rows: pd.DataFrame, stays: pd.DataFrame) -> pd.DataFrame:
    """An event of a stay's days moves to the discharge. Any other moves to its day's last event.

    Otherwise a stay's own drugs would be the history from which its diagnoses are predicted.
    """
    rows = pd.merge_asof(
        rows.sort_values("time"), stays, left_on="time", right_on="discharged", by="patient_id", direction="forward"
    )
    # Drugs are often given in the emergency department on the evening before.
    inside = rows["time"] // DAY >= rows["admitted"] // DAY - rows["system"].isin(list(INPUT_SYSTEMS))
    rows.loc[~inside, ["admitted", "ending"]] = np.nan
    days_last = rows["time"].where(~inside).groupby([rows["patient_id"], rows["time"] // DAY]).transform("max")
    return rows.assign(time=rows["discharged"].where(inside, days_last))


def concepts_of(folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """Names and parents from `metadata/codes.parquet`, for the codes that are not ICD diagnoses."""
    found, waiting = {}, set(rows.loc[~rows["system"].isin(["", *ICD_SYSTEMS]), "event"].unique())
    if file := find_file(folder / "metadata", "codes"):
        listed = read_table(file, CODES).frame.reindex(columns=list(CODES.columns), fill_value="")
        known = {code: (name, parents) for code, name, parents in listed.to_numpy().tolist()}
        while waiting:
            name, parents = known.get(code := waiting.pop(), ("", ""))
            above = json.loads(parents) if parents.startswith('["') else []
            found[code] = [
                (id_of(code), id_of(parent), name) for parent in ["", *above] if id_of(parent) != id_of(code)
            ]
            waiting |= set(above) - found.keys()
    return pd.DataFrame(
        sorted({edge for edges in found.values() for edge in edges}), columns=["child", "parent", "name"], dtype=str
    )


def id_of(event: str) -> str:
    system, code = meaning_of(event)
    return input_id(system, code) if system in INPUT_SYSTEMS else event if system in (OTHER, "") else f"{system}:{code}"
