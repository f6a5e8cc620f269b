"""Measures a rating predictor beside the mean, and user and item biases."""

from __future__ import annotations

from itertools import product

import numpy as np

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metrics
from heedful.explain.messages import Requests
from heedful.explain.predictor import Predictor
from heedful.progress import progress
from heedful.ragged import Floats, Ints
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.ratings.reviews import Reviews, key_of
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.recommenders.events import read_events

PENALTIES = (2.0, 5.0, 10.0, 25.0)
ROUNDS = 15
REVIEW_COUNT_BANDS = {"0": (0, 0), "1_to_4": (1, 4), "5_to_19": (5, 19), "20_or_more": (20, np.inf)}

Penalties = tuple[float, float]


def keys_of(table: Table) -> Ints:
    return np.fromiter(map(key_of, *(table[column].tolist() for column in ("text", "user_id", "item_id"))), np.int64)


def bias_model(stored: Reviews, asked: Reviews, penalties: Penalties) -> Floats:
    """The mean plus ridge-penalised user and item biases, by alternating least squares."""
    centred = stored.ratings - stored.scale[0]
    user_counts = np.bincount(stored.users, minlength=len(asked.user_ids)) + penalties[0]
    item_counts = np.bincount(stored.items, minlength=len(asked.item_ids)) + penalties[1]
    users, items = np.zeros(len(user_counts)), np.zeros(len(item_counts))
    for _ in range(ROUNDS):
        users = np.bincount(stored.users, centred - items[stored.items], len(users)) / user_counts
        items = np.bincount(stored.items, centred - users[stored.users], len(items)) / item_counts
    return np.clip(stored.scale[0] + users[asked.users] + items[asked.items], *stored.range)


def tuned_penalties(stored: Reviews, validation: Reviews) -> Penalties:
    def error(penalties: Penalties) -> float:
        return float(np.square(bias_model(stored, validation, penalties) - validation.ratings).mean())

    return min(product(PENALTIES, PENALTIES), key=error)


def contest_on_new_data(
    contents: Contents, settings: DattnSettings, dataset: Dataset, predictor: Predictor
) -> Evaluation:
    """Users and items that the model lacks follow its own."""
    stored = Reviews.load(contents, settings.window)
    events = read_events(dataset, "reviews", settings, 0, "rating")
    table = events.table
    user_ids, item_ids = (
        contents.ids("users").extended(events.user_ids),
        contents.ids("items").extended(table["item_id"]),
    )
    users, items, keys = user_ids.rows(table["user_id"]), item_ids.rows(table["item_id"]), keys_of(table)
    is_stored = np.isin(users * len(item_ids) + items, stored.users * len(item_ids) + stored.items)
    fair = events.unseen_by(contents, is_stored | stored.copies_in(users, items, keys), dataset.summary)
    asked = Reviews(user_ids, item_ids, [], users, items, table.numbers("rating"), keys, table["text"].tolist(), 0)
    low, high = stored.range
    if ((asked.ratings < low) | (asked.ratings > high)).mean() > 0.5:
        raise UserError(f"{table.origin}: most ratings are outside the model's scale, which is {low:g} to {high:g}.")
    user_penalty, item_penalty = contents.facts["baselines"]
    return hold_contest(predictor, stored, asked.take(np.flatnonzero(fair)), (user_penalty, item_penalty))


def hold_contest(predictor: Predictor, stored: Reviews, asked: Reviews, penalties: Penalties) -> Evaluation:
    """Every entrant knows the stored reviews and no others."""
    pairs = Requests(
        len(asked.users),
        lambda n: {"user_id": asked.user_ids[asked.users[n]], "candidates": [asked.item_ids[asked.items[n]]]},
    )
    requests = (pairs.at(n) | {"explain": "none"} for n in progress(range(pairs.count), "Measuring"))
    ours = np.array([response.predictions[0].score for response in predictor.predict(requests)])
    n_reviews = np.bincount(stored.users, minlength=len(asked.user_ids))[asked.users]

    def measured(predicted: Floats) -> Metrics:
        errors = {"mse": np.square(predicted - asked.ratings), "mae": np.abs(predicted - asked.ratings)}
        for name, (band, (low, high)) in product(list(errors), REVIEW_COUNT_BANDS.items()):
            errors[f"{name}_with_{band}_reviews"] = np.where(
                (low <= n_reviews) & (n_reviews <= high), errors[name], np.nan
            )
        return {name: metrics.mean(values, lower_is_better=True) for name, values in errors.items()}

    baselines = {
        "mean": np.full(len(ours), stored.scale[0]),
        "user_and_item_biases": bias_model(stored, asked, penalties),
    }
    return Evaluation(
        asked.users, "user", "mse", measured(ours), {name: measured(v) for name, v in baselines.items()}, pairs
    )
