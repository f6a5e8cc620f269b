"""Measures a rating predictor beside the mean, and user and item biases."""

from __future__ import annotations

from itertools import product

import numpy as np

from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metrics, Truth
from heedful.explain.messages import Requests
from heedful.explain.predictor import AnyPredictor
from heedful.progress import progress
from heedful.ragged import Floats
from heedful.tasks.ratings.request import RatingRequest
from heedful.tasks.ratings.reviews import Reviews

PENALTIES = (2.0, 5.0, 10.0, 25.0)
ROUNDS = 15
REVIEW_COUNT_BANDS = {"0": (0, 0), "1_to_4": (1, 4), "5_to_19": (5, 19), "20_or_more": (20, np.inf)}

Penalties = tuple[float, float]


def bias_model(stored: Reviews, asked: Reviews, penalties: Penalties) -> Floats:
    """The mean plus ridge-penalised user and item biases, by alternating least squares."""
    centred = stored.ratings - stored.ratings.mean()
    user_counts = np.bincount(stored.users, minlength=len(asked.user_ids)) + penalties[0]
    item_counts = np.bincount(stored.items, minlength=len(asked.item_ids)) + penalties[1]
    users, items = np.zeros(len(user_counts)), np.zeros(len(item_counts))
    for _ in range(ROUNDS):
        users = np.bincount(stored.users, centred - items[stored.items], len(users)) / user_counts
        items = np.bincount(stored.items, centred - users[stored.users], len(items)) / item_counts
    return np.clip(
        stored.ratings.mean() + users[asked.users] + items[asked.items], stored.ratings.min(), stored.ratings.max()
    )


def tuned_penalties(stored: Reviews, validation: Reviews) -> Penalties:
    def error(penalties: Penalties) -> float:
        return float(np.square(bias_model(stored, validation, penalties) - validation.ratings).mean())

    return min(product(PENALTIES, PENALTIES), key=error)


def request_for(user: str, item: str, **fields: object) -> RatingRequest:
    return RatingRequest.unchecked(user_id=user, candidates=[item], **fields)


def evaluate(predictor: AnyPredictor, stored: Reviews, asked: Reviews, penalties: Penalties) -> Evaluation:
    """The model and the baselines know the stored reviews, and no others."""
    pairs = Requests(
        len(asked.users), lambda n: request_for(asked.user_ids[asked.users[n]], asked.item_ids[asked.items[n]])
    )
    ours = np.array([max(scores.values()) for scores in progress(predictor.scores(pairs), "Measuring", pairs.count)])
    n_reviews = np.bincount(stored.users, minlength=len(asked.user_ids))[asked.users]
    of_item = np.bincount(stored.items, minlength=len(asked.item_ids))[asked.items]

    def measured(predicted: Floats) -> Metrics:
        errors = {"mse": np.square(predicted - asked.ratings), "mae": np.abs(predicted - asked.ratings)}
        for name, (band, (low, high)) in product(list(errors), REVIEW_COUNT_BANDS.items()):
            errors[f"{name}_with_{band}_reviews"] = np.where(
                (low <= n_reviews) & (n_reviews <= high), errors[name], np.nan
            )
        errors["mse_of_items_with_under_5_reviews"] = np.where(of_item < 5, errors["mse"], np.nan)
        return {name: metrics.mean(values, lower_is_better=True) for name, values in errors.items()}

    baselines = {
        "mean": np.full(len(ours), stored.ratings.mean()),
        "user_and_item_biases": bias_model(stored, asked, penalties),
    }

    def truth(n: int) -> Truth:
        return Truth(asked.user_ids[asked.users[n]], {asked.item_ids[asked.items[n]]: float(asked.ratings[n])})

    others = {name: measured(values) for name, values in baselines.items()}
    return Evaluation(
        asked.users, "user", "mse", measured(ours), others, pairs, truth, {"(?<!items)_with_": " for users with "}
    )
