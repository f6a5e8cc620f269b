"""Measures a recommender and the baselines on the same questions, over the whole catalogue."""

from __future__ import annotations

import numpy as np

from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metric, Metrics, Truth
from heedful.explain.messages import Requests
from heedful.explain.predictor import AnyPredictor
from heedful.progress import progress
from heedful.ragged import Ints
from heedful.tasks.recommendations.baselines import Baselines, Tuning
from heedful.tasks.recommendations.questions import Questions

CUTOFFS = (10, 20, 100)
DEPTH = max(CUTOFFS)


def evaluate(predictor: AnyPredictor, questions: Questions, baselines: Baselines, tuning: Tuning) -> Evaluation:
    rows, n_items, log = np.arange(len(questions)), len(baselines.counts), questions.log
    others = {
        name: measured(questions, baselines.top_k(questions, rows, DEPTH, *method), n_items)
        for name, method in progress(baselines.methods(tuning, questions.feedback.repeats).items(), "Baselines")
    }
    requests = Requests(len(rows), lambda row: questions.request(row, DEPTH))
    top = np.full((len(rows), DEPTH), -1)
    for row, scores in enumerate(progress(predictor.scores(requests), "Measuring", len(rows))):
        top[row, : len(scores)] = log.item_ids.rows(scores)

    def truth(row: int) -> Truth:
        return Truth(
            log.user_ids[questions.users[row]], dict.fromkeys(log.item_ids.array[questions.answers[row]], 1.0), 0.0
        )

    names = {"_without_history": " for users with no history"}
    return Evaluation(
        questions.users, "user", "ndcg_at_20", measured(questions, top, n_items), others, requests, truth, names
    )


def measured(questions: Questions, top: Ints, n_items: int) -> Metrics:
    hits, n_true = questions.hits(np.arange(len(questions)), top), questions.answers.lengths
    is_new = questions.ends == questions.log.timeline.events.offsets[questions.users]
    return {
        **{f"hit_rate_at_{k}": metrics.mean(hits[:, :k].any(1).astype(float)) for k in CUTOFFS},
        **{f"recall_at_{k}": metrics.mean(metrics.recall(hits, n_true, k)) for k in CUTOFFS},
        **{f"ndcg_at_{k}": metrics.mean(metrics.ndcg(hits, n_true, k)) for k in CUTOFFS},
        "ndcg_at_20_without_history": metrics.mean(np.where(is_new, metrics.ndcg(hits, n_true, 20), np.nan)),
        **{f"coverage_at_{k}": coverage(top[:, :k], n_items) for k in CUTOFFS},
    }


def coverage(top: Ints, n_items: int) -> Metric:
    """The share of the catalogue that is recommended to anyone.

    Each item is credited in equal parts to the lists that hold it. Counting distinct items in a resample would be
    biased, because a resample repeats users.
    """
    lists_holding = np.bincount(top[top >= 0], minlength=n_items)
    credit = np.where(top >= 0, 1 / np.maximum(1, lists_holding[top]), 0).sum(1) / n_items
    return Metric(lambda weights: np.minimum(1, weights @ credit))
