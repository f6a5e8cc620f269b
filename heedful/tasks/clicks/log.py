"""The impression log as flat arrays, with each reader's clicks strictly before each impression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.limits import MAX_EVENTS_A_USER, check_histories
from heedful.features.splits import parts_in, with_validation
from heedful.features.timeline import Timeline, chronological, item_histories
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tables.times import Times
from heedful.tasks.clicks.settings import ClickSettings
from heedful.tasks.recommenders.availability import Availability
from heedful.tasks.recommenders.log import UserLog, tie_key

NEARBY_CLICKS = 1_000
SAMPLING_ROUNDS = 8


@dataclass(frozen=True)
class ClickLog:
    """Impressions in order of time."""

    users: Ints
    times: Floats
    times_are_dates: bool
    shown: Ragged  # each impression's items
    clicked: Bools  # for each of `shown.values`
    clicks: UserLog
    sources: Ints  # for each impression, the position of its earliest row in the table
    given_parts: Ints | None = None  # from the user's own column

    @classmethod
    def of(cls, table: Table, times: Times, clicked: Bools, items: Vocabulary, earlier: Table | None) -> ClickLog:
        """A row whose item is not among `items` shows nothing. `earlier` has clicks from before the log."""
        user_ids, users = Vocabulary.with_rows(table["user_id"])
        columns = {"user": users, "item": items.rows(table["item_id"]), "time": times.values, "clicked": clicked}
        rows = pd.DataFrame(columns | {"key": impression_keys(table, times.values)})
        rows["source"] = rows.groupby(["user", "key"])["time"].transform("idxmin")
        rows["start"] = times.values[rows["source"]]
        rows = rows.sort_values(["start", "user", "key", "item", "clicked", "time"])
        rows = rows.drop_duplicates(["user", "key", "item"], keep="last")
        heads, is_item = rows.drop_duplicates(["user", "key"]), rows["item"].to_numpy() >= 0
        impressions, rows = rows.groupby(["user", "key"], sort=False).ngroup().to_numpy()[is_item], rows[is_item]
        who, when, what = (rows[name][rows["clicked"]].to_numpy() for name in ("user", "time", "item"))
        order = chronological(who, when, lambda tied: [tie_key(user_ids.array[who[tied]], items.array[what[tied]])])
        timeline = Timeline(Ragged.from_owners(who[order], what[order], len(user_ids)), when[order])
        if earlier:
            order = np.argsort(earlier.numbers("position"), kind="stable")
            who, what = user_ids.rows(earlier["user_id"])[order], items.rows(earlier["item_id"])[order]
            is_known = (who >= 0) & (what >= 0)
            timeline, _ = timeline.after(who[is_known], what[is_known])
        return cls(
            heads["user"].to_numpy(),
            heads["start"].to_numpy(),
            times.are_dates,
            Ragged.from_owners(impressions, rows["item"].to_numpy(), len(heads)),
            rows["clicked"].to_numpy(),
            UserLog.of(user_ids, items, timeline),
            heads["source"].to_numpy(),
        )

    @cached_property
    def history_ends(self) -> Ints:
        return self.clicks.timeline.ends_before(self.users, self.times)

    def offered(self, impressions: Ints) -> tuple[Ragged, Bools]:
        positions = self.shown.positions(impressions)
        return positions.mapped(self.shown.values), self.clicked[positions.values]

    def histories(self, impressions: Ints, window: int) -> Ragged:
        clicks = self.clicks.timeline.events
        starts, ends = clicks.offsets[self.users[impressions]], self.history_ends[impressions]
        return item_histories(clicks.values, starts, ends, window).mapped(clicks.values)


def read_impressions(dataset: Dataset, items: Vocabulary, settings: ClickSettings) -> tuple[Table, Times, Bools]:
    """Rows that cannot be used are left out, and counted. Also whether each was clicked."""
    summary, table = dataset.summary, dataset.tables["impressions"]
    has_labels = "clicked" in table.frame
    table = summary.drop_incomplete(table, "impressions", "user_id", "item_id", *["clicked"] * has_labels)
    table = summary.drop(table, items.rows(table["item_id"]) < 0, "impressions rows whose article is not in items")
    table, times = summary.timed(table, "impressions", settings.dates)
    summary.note_times(times)
    check_histories(table, "user_id", table.distinct("user_id")[0], MAX_EVENTS_A_USER, "rows")
    return table, times, table.flags("clicked") if has_labels else np.ones(len(table), dtype=bool)


def read_log(
    dataset: Dataset, items: Vocabulary, settings: ClickSettings, seed: int, split_column: str | None = None
) -> ClickLog:
    summary, earlier = dataset.summary, dataset.tables.get("earlier_clicks")
    table, times, clicked = read_impressions(dataset, items, settings)
    if not clicked.any():
        raise UserError(f"{table.origin}: 'clicked' is never 1, so there is nothing to learn or measure.")
    log = ClickLog.of(table, times, clicked, items, earlier)
    if split_column:
        parts, order = parts_in(table, split_column), np.argsort(times.values, kind="stable")
        changes = np.diff(parts[order])
        goes_back = np.append(False, (changes < 0) | ((changes > 0) & (np.diff(times.values[order]) == 0)))
        problem = "must follow the time: every train row before every validation row, and those before every test row."
        table.refuse(goes_back[order.argsort()], split_column, problem)
        log = replace(log, given_parts=with_validation(parts[log.sources], log.times, settings.validation_share))
    summary.leave_out("impressions rows that repeat an article of their impression", len(table) - len(log.clicked))
    if earlier:
        summary.leave_out("earlier clicks whose article is not in items", np.sum(items.rows(earlier["item_id"]) < 0))
        summary.count("clicks from before the log", np.isinf(log.clicks.timeline.times).sum())
    for counted, number in (
        ("users", len(log.clicks.user_ids)),
        ("impressions", len(log.users)),
        ("clicks", log.clicked.sum()),
    ):
        summary.count(counted, number)
    if log.clicked.all():
        summary.notes.append(
            f"The log holds only clicks, so {settings.negatives} unclicked articles were drawn for each. "
            "Probabilities and metrics are relative to that mix."
        )
        availability = Availability.always(0, times.are_dates).updated(
            dataset.tables.get("items"), items, settings.dates
        )
        availability = availability.in_the_past(log.shown.values, log.times[log.shown.owners])
        log = with_negatives(log, availability, settings.negatives, np.random.default_rng(seed))
    return log


def impression_keys(table: Table, times: Floats) -> Ints:
    """Without `impression_id`, a user's rows at one time are one impression."""
    by_time = -1 - np.unique(times, return_inverse=True)[1]
    if not table.has("impression_id"):
        return by_time
    return np.where(table["impression_id"] != "", pd.factorize(table["impression_id"], sort=True)[0], by_time)


def with_negatives(log: ClickLog, availability: Availability, each: int, rng: np.random.Generator) -> ClickLog:
    """Available articles that the user never clicked and others clicked at about that time, so that age is no clue.

    The last rounds draw from the whole catalogue, for users who have clicked all that was popular.
    """
    clicks, n_clicks = np.repeat(np.arange(len(log.shown.values)), each), len(log.shown.values)
    impressions, n_items = log.shown.owners[clicks], len(log.clicks.item_ids)
    ever_clicked = log.clicks.timeline.events.owners * n_items + log.clicks.timeline.events.values
    drawn = np.full(len(clicks), -1)
    for attempt in range(SAMPLING_ROUNDS):
        missing = np.flatnonzero(drawn < 0)
        low, high = (
            np.maximum(0, clicks[missing] - NEARBY_CLICKS),
            np.minimum(n_clicks, clicks[missing] + NEARBY_CLICKS),
        )
        nearby = attempt < SAMPLING_ROUNDS - 2
        items = log.shown.values[rng.integers(low, high)] if nearby else rng.integers(n_items, size=len(missing))
        is_own = np.isin(log.users[impressions[missing]] * n_items + items, ever_clicked)
        drawn[missing] = np.where(is_own | ~availability.holds(items, log.times[impressions[missing]]), -1, items)
    if (drawn < 0).all():
        raise UserError("Every user clicked every article, so there is nothing to tell apart. Add a `clicked` column.")
    owners = np.concatenate([log.shown.owners, impressions])
    shown = Ragged.from_pairs(owners, np.concatenate([log.shown.values, drawn]), len(log.shown))
    clicked = np.isin(shown.owners * n_items + shown.values, log.shown.owners * n_items + log.shown.values)
    return replace(log, shown=shown, clicked=clicked)
