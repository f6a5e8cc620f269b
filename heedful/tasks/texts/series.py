"""The `series` table, as requests give it: each channel's values in order of time."""

from collections.abc import Iterator

import numpy as np

from heedful.ragged import Floats, run_starts, sorted_set
from heedful.tables.table import Table, TableSpec
from heedful.tasks.texts.pairs import GLOSSARY
from heedful.tasks.texts.request import MAX_CHANNELS, MAX_VALUES

SERIES = TableSpec("series", ("series_id", "time", "name", "value"), numbers=("value",), weight=10, glossary=GLOSSARY)
TOO_LARGE = f"A series may have {MAX_CHANNELS} channels, and {MAX_VALUES:,} values and gaps in all."

Series = dict[str, Floats]


def series_in(table: Table, times: Floats, values: Floats) -> Iterator[tuple[str, Series | None]]:
    """Each id's, or None if it is too large.

    A series' channels share its times, so one that lacks a time has a gap there. Values at one time are averaged.
    """
    rows = table.frame[["series_id", "name"]].assign(time=times, value=values).reset_index(drop=True)
    spellings = {name.casefold(): name for name in sorted(rows["name"].unique(), reverse=True)}
    rows["name"] = rows["name"].map({name: spellings[name.casefold()] for name in rows["name"].unique()})
    rows["place"] = rows.groupby("series_id")["time"].rank(method="dense").astype(np.int64) - 1
    rows = rows.dropna().drop_duplicates().sort_values("value")
    rows = rows.groupby(["series_id", "name", "place"], as_index=False)["value"].mean()
    ids, names, places, means = (rows[column].to_numpy() for column in ("series_id", "name", "place", "value"))
    starts = sorted_set(run_starts(ids, names))
    channels = np.stack([starts, np.append(starts, len(rows))[1:]], 1)
    for own in np.split(channels, sorted_set(run_starts(ids[starts])))[1:]:
        if len(own) > MAX_CHANNELS or (places[own[:, 1] - 1] + 1).sum() > MAX_VALUES:
            yield ids[own[0, 0]], None
            continue
        series = {names[start]: np.full(places[end - 1] + 1, np.nan) for start, end in own}
        for start, end in own:
            series[names[start]][places[start:end]] = means[start:end]
        yield ids[own[0, 0]], series
