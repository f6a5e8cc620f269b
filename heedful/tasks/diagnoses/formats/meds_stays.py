"""Hospital stays among MEDS events, and the visit to which each event belongs.

Otherwise a stay's own drugs would be the history from which its diagnoses are predicted.
"""

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.systems import INPUT_SYSTEMS
from heedful.tables.epochs import DAY
from heedful.tasks.diagnoses.formats.meds_codes import ADMISSION, DISCHARGE, VISIT, meaning_of

PATIENT_DIED = "SNOMED/371828006"


def with_discharges(events: pd.DataFrame) -> pd.DataFrame:
    """For OMOP, meds_etl gives a visit a second event, at its end, for where the patient went."""
    visits = events[events["is_of_visit_table"] & (events["visit_id"] != "")]
    visits = visits.assign(is_place=~visits["event"].str.startswith("Visit/")).sort_values(["time", "is_place"])
    places = visits["event"][visits.duplicated(["patient_id", "visit_id"])]
    endings = {place: ending_of(place) for place in places.unique()}
    events.loc[places.index, "system"], events.loc[places.index, "code"] = DISCHARGE, places.map(endings).astype(str)
    return events


def ending_of(place: str) -> str:
    if place == PATIENT_DIED or meaning_of(place)[0] == ADMISSION:
        return "died" if place == PATIENT_DIED else "transferred"
    return place.removeprefix("UB04 Pt dis status/")


def stays_of(events: pd.DataFrame, rows: pd.DataFrame, origin: str) -> pd.DataFrame:
    """With `admitted`, `discharged` and `ending` where they are recorded, and the `last` time of each."""
    timed = events[events["time"].notna()].sort_values(["time", "code"])
    stays = timed[timed["system"] == ADMISSION].drop_duplicates(["patient_id", "time", "visit_id"])
    stays = stays[["patient_id", "visit_id", "time", "end"]].rename(columns={"time": "admitted"})
    ends = timed[timed["system"] == DISCHARGE]
    ends = ends[(ends["visit_id"] == "") | ends["visit_id"].isin(stays["visit_id"])]
    # A discharge belongs to the latest admission before it, and without one is a stay of its own.
    ends = pd.merge_asof(
        ends[["patient_id", "visit_id", "time", "code"]].rename(columns={"time": "discharged", "code": "ending"}),
        stays[["patient_id", "visit_id", "admitted"]],
        left_on="discharged",
        right_on="admitted",
        by=["patient_id", "visit_id"],
        allow_exact_matches=bool((stays["visit_id"] != "").any()),
    )
    stays = stays.merge(ends.assign(admitted=ends["admitted"].fillna(ends["discharged"])), how="outer")
    stays = stays.assign(discharged=stays["discharged"].fillna(stays["end"]), ending=stays["ending"].fillna(""))
    by_id = rows[rows["visit_id"] != ""].groupby(["patient_id", "visit_id"])["time"].max().rename("last")
    stays = stays.join(by_id, on=["patient_id", "visit_id"]).reset_index(drop=True)
    stays["last"] = stays["discharged"].fillna(
        stays["last"].mask(stays["visit_id"] != "", stays["last"].fillna(-np.inf))
    )
    lasts = last_events(stays[stays["last"].isna()], timed, rows)
    if stays["last"].isna().all() and (lasts // DAY > stays["admitted"] // DAY).any():
        raise UserError(
            f"{origin}: stays cannot be told apart. It has admissions, such as Visit/IP, but no discharge event and no "
            "`end` or `visit_id` column, so later events may or may not belong to them. Export it with those columns."
        )
    return stays.assign(last=np.fmax(stays["last"].fillna(lasts), stays["admitted"])).sort_values(["last", "admitted"])


def last_events(stays: pd.DataFrame, events: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """For stays with no recorded end: the time of the last event before the patient's next visit."""
    starts = events.loc[events["system"].isin([ADMISSION, VISIT]), ["patient_id", "time"]].drop_duplicates()
    rows = pd.merge_asof(
        rows[["patient_id", "time"]].assign(day=rows["time"] // DAY).sort_values("day"),
        starts.assign(day=starts["time"] // DAY).rename(columns={"time": "admitted"}),
        on="day",
        by="patient_id",
    )
    lasts = rows.groupby(["patient_id", "admitted"])["time"].max()
    return stays.join(lasts, on=["patient_id", "admitted"])["time"]


def within_visits(rows: pd.DataFrame, stays: pd.DataFrame) -> pd.DataFrame:
    """An event of a stay's days moves to the stay's end. Any other moves to the last of its visit, and of its day."""
    rows, spans = rows.sort_values("time", ignore_index=True), stays[["patient_id", "admitted", "last", "ending"]]
    coming, past = (
        pd.merge_asof(rows, spans, left_on="time", right_on="last", by="patient_id", direction=direction)[spans.columns]
        for direction in ("forward", "backward")
    )
    own = rows[["patient_id", "visit_id"]].merge(
        stays[stays["visit_id"] != ""].drop_duplicates(["patient_id", "visit_id"], keep="last"), how="left"
    )[spans.columns]
    day = rows["time"] // DAY
    # Drugs are often given in the emergency department on the evening before.
    is_before = day >= coming["admitted"] // DAY - rows["system"].isin(list(INPUT_SYSTEMS))
    is_after = (day == past["last"] // DAY) & ~(rows["time"] >= coming["admitted"])
    found = own.where(day <= own["last"] // DAY, past.where(is_after, coming.where(is_before, axis=0), axis=0), axis=0)
    outside = rows.assign(time=rows["time"].where(found["last"].isna()))
    visit_ends = outside.groupby(["patient_id", "visit_id"])["time"].transform("max")
    times = visit_ends.where((rows["visit_id"] != "") & own["last"].isna(), outside["time"])
    times = found["last"].fillna(times.groupby([rows["patient_id"], times // DAY]).transform("max"))
    return rows.assign(time=times, admitted=found["admitted"], ending=found["ending"])
