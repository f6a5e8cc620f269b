"""Measures a recommender and the baselines on the same questions, over the whole catalogue."""

from __future__ import annotations

from typing import Any

import numpy as np

from heedful.bundle import Contents
from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metric, Metrics
from heedful.explain.messages import MAX_HISTORY, Requests
from heedful.explain.predictor import Predictor
from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Ints, Ragged
from heedful.tables.dataset import Dataset
from heedful.tasks.recommendations.baselines import Baselines, Tuning
from heedful.tasks.recommendations.questions import Questions
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.recommenders.events import read_events

CUTOFFS = (10, 20, 100)
DEPTH = max(CUTOFFS)
CHUNK = 64


def contest_on_new_data(
    contents: Contents, settings: AcfSettings, dataset: Dataset, predictor: Predictor
) -> Evaluation:
    """A user's history is what the model stores, then their earlier rows here. An item that it lacks is a miss."""
    catalogue, stored = contents.ids("items"), contents.ragged("histories")
    events = read_events(dataset, "interactions", settings, seed=0)
    items = catalogue.extended(events.table["item_id"])
    rows = items.rows(events.table["item_id"])
    stored_rows = contents.ids("users").rows(events.user_ids)
    past = stored.take(stored_rows[stored_rows >= 0])
    past_users = np.flatnonzero(stored_rows >= 0)[past.owners]
    is_stored = np.isin(events.users * len(items) + rows, past_users * len(items) + past.values)
    held_out = events.unseen_by(contents, is_stored, dataset.summary)
    timeline, order = (
        Timeline(Ragged(rows, events.offsets), events.times).where(~is_stored).after(past_users, past.values)
    )
    held_out = np.concatenate([np.zeros(len(past_users), dtype=bool), held_out[~is_stored]])[order]
    questions = Questions.of(events.user_ids, timeline, held_out, settings.horizon)
    baselines = Baselines(stored, len(catalogue))
    return hold_contest(predictor, questions, items, baselines, Tuning(**contents.facts["baselines"]))


def hold_contest(
    predictor: Predictor, questions: Questions, items: Vocabulary, baselines: Baselines, tuning: Tuning
) -> Evaluation:
    rows, n_items = np.arange(len(questions)), len(baselines.counts)
    others = {
        name: measured(questions, baselines.leading(questions, rows, DEPTH, *entrant), n_items)
        for name, entrant in progress(baselines.entrants(tuning).items(), "Baselines")
    }
    requests = Requests(
        len(questions),
        lambda row: request_for(questions.user_ids[row], questions.histories(rows[row : row + 1]).values, items),
    )
    ours = measured(questions, recommended(predictor, requests, items), n_items)
    return Evaluation(questions.users, "user", "ndcg_at_20", ours, others, requests)


def request_for(user_id: str, history: Ints, items: Vocabulary) -> dict[str, Any]:
    ids = [items[item] for item in history.tolist()]
    return {"user_id": user_id, "history": ids[-MAX_HISTORY:], "exclude": ids[:-MAX_HISTORY]}


def recommended(predictor: Predictor, requests: Requests, items: Vocabulary) -> Ints:
    top = np.full((requests.count, DEPTH), -1)
    for rows in progress(np.array_split(np.arange(requests.count), 1 + requests.count // CHUNK), "Measuring"):
        asked = [{**requests.at(row), "k": DEPTH, "explain": "none"} for row in rows.tolist()]
        for row, response in zip(rows, predictor.predict(asked), strict=True):
            top[row, : len(response.predictions)] = items.rows(p.label for p in response.predictions)
    return top


def measured(questions: Questions, top: Ints, n_items: int) -> Metrics:
    hits, n_true = questions.hits(np.arange(len(questions)), top), questions.answers.lengths
    return {
        **{f"hit_rate_at_{k}": metrics.mean(hits[:, :k].any(1).astype(float)) for k in CUTOFFS},
        **{f"recall_at_{k}": metrics.mean(metrics.recall(hits, n_true, k)) for k in CUTOFFS},
        **{f"ndcg_at_{k}": metrics.mean(metrics.ndcg(hits, n_true, k)) for k in CUTOFFS},
        **{f"coverage_at_{k}": coverage(top[:, :k], n_items) for k in CUTOFFS},
    }


def coverage(top: Ints, n_items: int) -> Metric:
    """The share of the catalogue that is recommended to anyone.

    Each item is credited in equal parts to the lists that hold it. Counting distinct items in a resample would be
    biased, because a resample repeats users.
    """
    lists_holding = np.bincount(top[top >= 0], minlength=n_items)
    credit = np.where(top >= 0, 1 / np.maximum(1, lists_holding[top]), 0).sum(1) / n_items
    return Metric(lambda weights: weights @ credit)
