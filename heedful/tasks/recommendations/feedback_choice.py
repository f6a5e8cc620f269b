"""What a training table's `event`, `rating` and repeats mean, where the settings leave that open."""

from __future__ import annotations

import numpy as np

from heedful.errors import UserError
from heedful.ragged import is_repeat
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import Times
from heedful.tasks.recommendations.settings import RecommendationSettings, written_weights
from heedful.tasks.recommenders.feedback import Feedback, kind_of, ratings_in

MAX_KINDS, MAX_RATING = 50, 100
COMMON_REPEATS = 0.2
WINDOW_WITH_REPEATS = 100


def with_feedback(
    settings: RecommendationSettings, table: Table, times: Times | None, summary: Summary
) -> RecommendationSettings:
    chosen = {"events": events_of(settings, table, summary), "liked_from": liked_from(settings, table, summary)}
    settings = settings.model_copy(update=chosen)
    if settings.repeats and not times:
        raise UserError("repeats=true needs a `time` column, to tell a repeat from a row that is there twice.")
    repeats = are_common(settings.feedback, table, times, summary) if settings.repeats is None else settings.repeats
    window = WINDOW_WITH_REPEATS if repeats and "window" not in settings.model_fields_set else settings.window
    return settings.model_copy(update={"repeats": repeats, "window": window})


def events_of(settings: RecommendationSettings, table: Table, summary: Summary) -> str:
    if not table.has("event"):
        if settings.events:
            raise UserError(f"{table.origin} has no column 'event' to weigh. Name yours with --column event=NAME.")
        return ""
    if settings.events:
        rows, cells = table.distinct("event")
        is_unlisted = ~cells.map(kind_of).isin(["", *settings.feedback.kinds]).to_numpy()
        table.refuse(
            is_unlisted[rows], "event", "is of a kind that `events` does not list. A weight of 0 leaves it out."
        )
        return settings.events
    kinds = {kind_of(cell) for cell in table["event"].unique()} - {""}
    weights = {kind: Feedback().weight_of(kind) for kind in kinds}
    if len(kinds) <= MAX_KINDS and len(set(weights.values())) > 1 and "," not in "".join(kinds):
        summary.notes.append(
            f"Events are weighed as with --set events={written_weights(weights)}. Below 0 is a dislike."
        )
        return written_weights(weights)
    if len(kinds) > 1:
        summary.notes.append("Every kind of event weighs the same. To weigh them, give --set events=view:1,buy:10.")
    return ""


def liked_from(settings: RecommendationSettings, table: Table, summary: Summary) -> float | None:
    """Unlike a rating, a count of plays is most often the lowest, or runs high."""
    ratings = ratings_in(table)
    values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    if settings.liked_from is not None:
        if not len(values):
            raise UserError(
                f"{table.origin} has no numbers in a column 'rating'. Name yours with --column rating=NAME."
            )
        return settings.liked_from
    if not len(values):
        return None
    is_mostly_lowest = counts.argmax() == 0 and len(values) > (1 if values[0] > 0 else 2)
    if values[-1] > MAX_RATING or is_mostly_lowest:
        summary.notes.append("`rating` does not look like a scale, so every row is a liking. See --set liked_from.")
        return min(0.0, float(values[0]))
    middle = float(min(values[0], 1) + values[-1]) / 2
    summary.notes.append(f"A rating below {middle:g} is a dislike. See --set liked_from.")
    return middle


def are_common(feedback: Feedback, table: Table, times: Times | None, summary: Summary) -> bool:
    """By the heaviest kind of event, and on another day, so that a purchase after a view is no repeat."""
    if not times or not (is_heaviest := feedback.weights(table) >= feedback.heaviest).any():
        return False
    (users, _), (items, distinct) = table.distinct("user_id"), table.distinct("item_id")
    pairs = np.unique((users * len(distinct) + items)[is_heaviest], return_inverse=True)[1]
    days = np.unique((times.values // 86_400 if times.are_dates else times.values)[is_heaviest], return_inverse=True)[1]
    share = 1 - (1 + pairs.max()) / np.sum(~is_repeat(pairs, days))
    if share >= COMMON_REPEATS:
        summary.notes.append(
            f"{share:.0%} of choices are repeats, so they are kept and recommended. See --set repeats."
        )
    return bool(share >= COMMON_REPEATS)
