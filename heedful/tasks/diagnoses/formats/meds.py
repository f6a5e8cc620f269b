"""MEDS, the Medical Event Data Standard: a folder with `data/` and `metadata/`, or one file of events."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import INPUT_SYSTEMS
from heedful.tables.dataset import Tables
from heedful.tables.epochs import YEAR
from heedful.tables.files import find_file, find_files
from heedful.tables.reader import read_chunks, read_table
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
from heedful.tasks.diagnoses.formats.measured import Collector, result_of
from heedful.tasks.diagnoses.formats.meds_codes import (
    BIRTH,
    DEATH,
    DISCHARGE,
    MARKERS,
    NOT_GIVEN,
    OTHER,
    SEX,
    SNOMED,
    SNOMED_EVENT,
    UNSORTED_SNOMED,
    id_of,
    meaning_of,
)
from heedful.tasks.diagnoses.formats.meds_stays import stays_of, with_discharges, within_visits

VALUES = ("numeric_value", "text_value", "value")
EVENTS = clinical_table("events", ("subject_id", "time", "code"), ("table", "visit_id", "end", "unit", *VALUES))
CODES = clinical_table("codes", ("code",), ("description", "parent_codes"))
SPLITS = clinical_table("subject_splits", ("subject_id", "split"))
ADVICE = {
    "system": "Write the codes like DIAGNOSIS//ICD//10//I509 or ICD10CM/I50.9.",
    "stays": "The events need admissions, such as HOSPITAL_ADMISSION or Visit/IP, with a discharge event or an `end`.",
}
MOSTLY_SNOMED = 0.9


def read_meds(path: Path, summary: Summary, wanted: Wanted) -> Tables:
    measured = Collector(path, summary, wanted)
    events, people = read_events(path, summary, wanted, measured)
    events = with_discharges(with_snomed_sorted(events, summary))
    is_used = ~events["system"].isin([*MARKERS, *([] if wanted.procedures_and_drugs else INPUT_SYSTEMS)])
    rows = events[is_used]
    if rows["system"].isin(list(INPUT_SYSTEMS)).all() and not (wanted.any_attribute or measured.n_rows):
        raise UserError(
            f"{path} has no diagnosis codes, such as DIAGNOSIS//ICD//10//I509, ICD10CM/I50.9 or SNOMED/84114007."
        )
    summary.leave_out("events with no time", rows["time"].isna().sum())
    stays = stays_of(events, rows := rows[rows["time"].notna()], str(path))
    rows = within_visits(rows, stays)
    ended = stays[stays["discharged"].notna()].rename(columns={"last": "time"})
    uncoded = ended.merge(rows[["patient_id", "time"]].drop_duplicates(), how="left", indicator=True)
    uncoded = uncoded.loc[uncoded["_merge"] == "left_only", ["patient_id", "time", "admitted", "ending"]]
    rows = pd.concat([rows, uncoded.assign(code="", system="")], ignore_index=True)
    born = events[events["system"] == BIRTH].groupby("patient_id")["time"].min()
    sexes = events[(events["system"] == SEX) & (events["code"] != "")].groupby("patient_id")["code"].min()
    nights = days_between(rows["admitted"].to_numpy(dtype=float), rows["time"].to_numpy())
    offered = {
        "age": as_whole_numbers((rows["time"] - rows["patient_id"].map(born).astype(float)) / YEAR, rows.index),
        "sex": rows["patient_id"].map(sexes).astype(str).fillna(""),
        "days_in_hospital": as_whole_numbers(nights, rows.index),
        "discharge": rows["ending"].astype(str).fillna(""),
    }
    visits = rows[["patient_id", "code", "system"]].assign(
        time=as_dates(rows["time"]), **wanted.chosen(offered, "meds")
    )
    frames = {"patients": sexes.rename("sex").reset_index(), CONCEPTS: concepts_of(path, rows)}
    if wanted.stays and stays["discharged"].notna().any():
        times = {name: as_dates(stays[name]) for name in ("admitted", "discharged")}
        frames["stays"] = stays[["patient_id", "ending"]].assign(**times)
    if wanted.follow_up:
        deaths = events[(events["system"] == DEATH) | ((events["system"] == DISCHARGE) & is_death(events["code"]))]
        frames["follow_up"] = deaths[["patient_id"]].assign(died=as_dates(deaths["time"]))
    if wanted.at_admission:
        facts = {
            "age": as_whole_numbers(
                (stays["admitted"] - stays["patient_id"].map(born).astype(float)) / YEAR, stays.index
            )
        }
        facts["sex"] = stays["patient_id"].map(sexes).astype(str)
        measured.add_admissions(stays["patient_id"], as_dates(stays["admitted"]), facts)
    visits = with_everyone(visits, people)
    if wanted.split_column:
        visits[wanted.split_column] = visits["patient_id"].map(splits_of(path)).astype(str).fillna("")
    tables = {name: Table(frame, str(path)) for name, frame in frames.items()} | measured.tables()
    return tables | {"visits": Table(visits, str(path), advice=ADVICE)}


def splits_of(folder: Path) -> pd.Series:
    if not (file := find_file(folder / "metadata", SPLITS.name)):
        raise UserError(f"{folder} has no metadata/subject_splits.parquet, from which --format meds takes a split.")
    return read_table(file, SPLITS).indexed_by("subject_id")["split"]


def shards_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    shards = sorted((path / "data").rglob("[!._]*.parquet")) or find_files(path, "*")
    if not shards:
        raise UserError(
            f"--format meds needs a file of events, or a folder with Parquet files under data/, unlike {path}."
        )
    return shards


def read_events(path: Path, summary: Summary, wanted: Wanted, measured: Collector) -> tuple[pd.DataFrame, pd.Series]:
    """The events in use besides measurements, and everyone who has any event."""
    descriptions = {code: name for code, (name, _) in listed_codes(path).items() if name and wanted.measurements}
    parts, people, meanings = [], [], dict[tuple[str, str], tuple[str, str]]()
    unwanted = [OTHER, *([] if wanted.procedures_and_drugs else INPUT_SYSTEMS)]
    for chunk in (chunk for shard in shards_of(path) for chunk in read_chunks(shard, EVENTS)):
        cells = chunk.frame.reindex(columns=list(EVENTS.columns), fill_value="")
        groups = cells.groupby(["code", "table"])
        pairs = groups.size().index.tolist()
        meanings |= {pair: meaning_of(*pair) for pair in pairs if pair not in meanings}
        read = pd.DataFrame(map(meanings.get, pairs), columns=["system", "code"], dtype=str)
        read = read.iloc[groups.ngroup()].set_axis(cells.index)
        is_measured = read["system"].isin([OTHER, UNSORTED_SNOMED]) & (cells[list(VALUES)] != "").any(axis=1)
        if wanted.measurements:
            measured.add(measurements_in(cells[is_measured], descriptions))
        is_other, is_withheld = read["system"].isin(unwanted) | is_measured, read["system"] == NOT_GIVEN
        summary.leave_out(
            "events that are not diagnoses, procedures or drugs in use",
            (is_other & ~(is_measured & bool(wanted.measurements))).sum(),
        )
        summary.leave_out("events of drugs that were stopped or not given", is_withheld.sum())
        used = ~is_other & ~is_withheld & (cells["subject_id"] != "")
        people.append(cells["subject_id"].drop_duplicates())
        chunk, cells, read = chunk.where(used), cells[used], read[used]
        times, is_birth = np.zeros(len(chunk)), (read["system"] == BIRTH).to_numpy()
        for births in (True, False):
            times[is_birth == births] = wanted.seconds(chunk.where(is_birth == births), "time", births)
        parts.append(
            read.assign(
                patient_id=cells["subject_id"],
                time=times,
                end=wanted.seconds(chunk, "end"),
                event=cells["code"],
                visit_id=cells["visit_id"].astype(str),
                is_of_visit_table=cells["table"].isin(["visit", "visit_occurrence"]),
            )
        )
    return pd.concat(parts, ignore_index=True), pd.concat(people)


def measurements_in(events: pd.DataFrame, descriptions: dict[str, str]) -> pd.DataFrame:
    """MEDS-Transforms writes a test's unit into its code, as in LAB//50813//mmol/L."""
    rows, codes = pd.factorize(events["code"].astype(str))
    parts = pd.Series(codes, dtype=str).str.extract(r"^((?:LAB|SUBJECT_FLUID_OUTPUT)//[^/]+)//(.*)$").astype(str)
    names, units = parts[0].fillna(pd.Series(codes)), parts[1].fillna("").replace("UNK", "")
    described = pd.Series(codes).map(descriptions).astype(str)
    names = (described + " (" + names.str.removeprefix("LAB//") + ")").fillna(names)
    cells = events.astype(str)
    return pd.DataFrame(
        {
            "patient_id": cells["subject_id"],
            "time": cells["time"],
            "name": names.array[rows],
            "value": result_of(
                cells["numeric_value"].mask(cells["numeric_value"] == "", cells["value"]), cells["text_value"]
            ),
            "unit": cells["unit"].mask(cells["unit"] == "", pd.Series(units.array[rows], cells.index)),
        }
    )


def listed_codes(folder: Path) -> dict[str, tuple[str, str]]:
    """Each code's description and parents, from `metadata/codes.parquet`."""
    if not (file := find_file(folder / "metadata", "codes")):
        return {}
    listed = read_table(file, CODES).frame.reindex(columns=list(CODES.columns), fill_value="")
    return {code: (name, parents) for code, name, parents in listed.to_numpy().tolist()}


def with_snomed_sorted(events: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Where diagnoses come in another system, a bare SNOMED code is more likely a procedure or an observation."""
    is_unsorted = events["system"] == UNSORTED_SNOMED
    are_diagnoses = (
        is_unsorted.sum() >= MOSTLY_SNOMED * (is_unsorted | events["system"].isin([*ICD_SYSTEMS, SNOMED])).sum()
    )
    if is_unsorted.any() and not are_diagnoses:
        summary.notes.append(
            f"{is_unsorted.sum():,} SNOMED events are inputs and never predicted: the diagnoses have other codes, and "
            "no `table` column says what these are."
        )
    return events.assign(system=events["system"].mask(is_unsorted, SNOMED if are_diagnoses else SNOMED_EVENT))


def concepts_of(folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """Names and parents from `metadata/codes.parquet`, for the codes that are not ICD diagnoses."""
    used = rows.loc[~rows["system"].isin(["", *ICD_SYSTEMS]), ["event", "system"]].drop_duplicates()
    systems, found = dict(used.to_numpy().tolist()), {}
    if known := listed_codes(folder):
        waiting = set(systems)
        while waiting:
            name, parents = known.get(code := waiting.pop(), ("", ""))
            above, own = json.loads(parents) if parents.startswith('["') else [], id_of(code, systems.get(code))
            parent_ids = [id_of(parent, systems.get(parent)) for parent in above]
            found[code] = [(own, parent, name) for parent in ["", *parent_ids] if parent != own]
            waiting |= set(above) - found.keys()
    return pd.DataFrame(
        sorted({edge for edges in found.values() for edge in edges}), columns=["child", "parent", "name"], dtype=str
    )
