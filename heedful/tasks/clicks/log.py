"""The impression log as flat arrays, with each reader's clicks strictly before each impression."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.limits import MAX_EVENTS_A_USER, check_histories
from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of, spans
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table, content_hash
from heedful.tasks.clicks.settings import DknSettings

NEARBY_CLICKS = 1_000
SAMPLING_ROUNDS = 8


@dataclass(frozen=True)
class ClickLog:
    """Impressions in order of time."""

    user_ids: Vocabulary
    users: Ints
    times: Floats
    times_are_dates: bool
    shown: Ragged  # each impression's items
    clicked: Bools  # for each of `shown.values`
    clicks: Timeline
    history_ends: Ints  # where each impression's history ends in `clicks`

    def offered(self, impressions: Ints) -> tuple[Ragged, Bools]:
        positions = spans(self.shown.offsets[impressions], self.shown.offsets[impressions + 1])[1]
        return self.shown.take(impressions), self.clicked[positions]

    def histories(self, impressions: Ints, window: int) -> Ragged:
        """The newest `window` earlier clicks, of which only an article's latest counts."""
        ends = self.history_ends[impressions]
        starts = np.maximum(self.clicks.events.offsets[self.users[impressions]], ends - window)
        return Ragged.from_slices(self.clicks.events.values, starts, ends).latest_of_each()

    def preceded_by(self, users: Ints, items: Ints) -> ClickLog:
        """The same log, with these clicks, in this order, before all others."""
        timeline, _ = self.clicks.after(users, items)
        return replace(self, clicks=timeline, history_ends=timeline.ends_before(self.users, self.times))


def read_log(dataset: Dataset, items: Vocabulary, settings: DknSettings, seed: int) -> ClickLog:
    summary, table = dataset.summary, dataset.tables["impressions"]
    has_labels = "clicked" in table.frame
    table = summary.drop_incomplete(table, "impressions", "user_id", "item_id", *["clicked"] * has_labels)
    table = summary.drop(table, items.rows(table["item_id"]) < 0, "impressions rows whose article is not in items")
    table, times = summary.timed(table, "impressions", settings.dates)
    summary.note_times(times)
    user_ids, user_rows = Vocabulary.with_rows(table["user_id"])
    rows = pd.DataFrame(
        {
            "user": user_rows,
            "item": items.rows(table["item_id"]),
            "time": times.values,
            "clicked": table.flags("clicked") if has_labels else True,
            "key": impression_keys(table, times.values),
            "hash": content_hash(table.frame[["user_id", "item_id"]]),
        }
    )
    check_histories(table, "user_id", rows["user"].to_numpy(), MAX_EVENTS_A_USER, "rows")
    if not rows["clicked"].any():
        raise UserError(f"{table.origin}: 'clicked' is never 1, so there is nothing to learn or measure.")
    rows["start"] = rows.groupby(["user", "key"])["time"].transform("min")
    rows = rows.sort_values(["start", "user", "key", "item", "clicked", "time"])
    rows = rows.drop_duplicates(["user", "key", "item"], keep="last")
    summary.leave_out("impressions rows that repeat an article of their impression", len(table) - len(rows))
    impressions = rows.groupby(["user", "key"], sort=False).ngroup().to_numpy()
    heads, made = rows.drop_duplicates(["user", "key"]), rows[rows["clicked"]]
    users, starts = heads["user"].to_numpy(), heads["start"].to_numpy()
    who, when, what, hashes = (made[name].to_numpy() for name in ("user", "time", "item", "hash"))
    clicks = Timeline.of(who, when, what, hashes, len(user_ids))
    shown = Ragged(rows["item"].to_numpy(), offsets_of(np.bincount(impressions)))
    log = ClickLog(
        user_ids,
        users,
        starts,
        times.are_dates,
        shown,
        rows["clicked"].to_numpy(),
        clicks,
        clicks.ends_before(users, starts),
    )
    if earlier := dataset.tables.get("earlier_clicks"):
        log = with_earlier_clicks(log, earlier, items, dataset)
    for counted, number in (("users", len(user_ids)), ("impressions", len(users)), ("clicks", len(made))):
        summary.count(counted, number)
    if log.clicked.all():
        summary.notes.append(
            f"The log holds only clicks, so {settings.negatives} unclicked articles were drawn for each. "
            "Probabilities and metrics are relative to that mix."
        )
        log = with_negatives(log, len(items), settings.negatives, np.random.default_rng(seed))
    return log


def impression_keys(table: Table, times: Floats) -> Ints:
    """Without `impression_id`, a user's rows at one time are one impression."""
    by_time = -1 - np.unique(times, return_inverse=True)[1]
    if not table.has("impression_id"):
        return by_time
    return np.where(table["impression_id"] != "", pd.factorize(table["impression_id"], sort=True)[0], by_time)


def with_earlier_clicks(log: ClickLog, table: Table, items: Vocabulary, dataset: Dataset) -> ClickLog:
    order = np.argsort(table.numbers("position"), kind="stable")
    users, clicked = log.user_ids.rows(table["user_id"])[order], items.rows(table["item_id"])[order]
    dataset.summary.leave_out("earlier clicks whose article is not in items", np.sum(clicked < 0))
    known = (users >= 0) & (clicked >= 0)
    dataset.summary.count("clicks from before the log", known.sum())
    return log.preceded_by(users[known], clicked[known])


def with_negatives(log: ClickLog, n_items: int, each: int, rng: np.random.Generator) -> ClickLog:
    """Articles that the user never clicked and others clicked at about that time, so that age is no clue.

    The last rounds draw from the whole catalogue, for users who have clicked all that was popular.
    """
    clicks, n_clicks = np.repeat(np.arange(len(log.shown.values)), each), len(log.shown.values)
    impressions = log.shown.owners[clicks]
    ever_clicked = log.clicks.events.owners * n_items + log.clicks.events.values
    drawn = np.full(len(clicks), -1)
    for attempt in range(SAMPLING_ROUNDS):
        missing = np.flatnonzero(drawn < 0)
        low, high = (
            np.maximum(0, clicks[missing] - NEARBY_CLICKS),
            np.minimum(n_clicks, clicks[missing] + NEARBY_CLICKS),
        )
        nearby = attempt < SAMPLING_ROUNDS - 2
        items = log.shown.values[rng.integers(low, high)] if nearby else rng.integers(n_items, size=len(missing))
        drawn[missing] = np.where(np.isin(log.users[impressions[missing]] * n_items + items, ever_clicked), -1, items)
    if (drawn < 0).all():
        raise UserError("Every user clicked every article, so there is nothing to tell apart. Add a `clicked` column.")
    owners = np.concatenate([log.shown.owners, impressions])
    shown = Ragged.from_pairs(owners, np.concatenate([log.shown.values, drawn]), len(log.shown))
    clicked = np.isin(shown.owners * n_items + shown.values, log.shown.owners * n_items + log.shown.values)
    return replace(log, shown=shown, clicked=clicked)
