"""Measures a click predictor and the baselines on the same impressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metrics
from heedful.explain.messages import MAX_CANDIDATES, RawRequest, Requests
from heedful.explain.predictor import Predictor
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.progress import progress
from heedful.ragged import Bools, Floats, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.times import Times
from heedful.tasks.clicks.catalogue import Articles, Catalogue
from heedful.tasks.clicks.log import ClickLog, read_log
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.titles import Title
from heedful.tasks.recommenders.settings import later_than_training

PRIOR_IMPRESSIONS = 10
CUTOFFS = (5, 10)
CHUNK = 512


@dataclass(frozen=True)
class Experience:
    """What a model was trained on: the stored histories, and what the baselines need."""

    user_ids: Vocabulary
    clicks: Ragged
    times_shown: Ints
    times_clicked: Ints

    @classmethod
    def of(cls, log: ClickLog, training: Ints, until: float, n_items: int) -> Experience:
        shown, clicked = log.offered(training)
        counts = (np.bincount(items, minlength=n_items) for items in (shown.values, shown.values[clicked]))
        return cls(log.user_ids, log.clicks.until(until), *counts)

    def save(self, contents: Contents) -> None:
        contents.put_people("users", self.user_ids)
        contents.put_ragged("clicks", self.clicks)
        contents.arrays |= {"times_shown": self.times_shown, "times_clicked": self.times_clicked}

    @classmethod
    def load(cls, contents: Contents) -> Experience:
        counts = (contents.arrays[name] for name in ("times_shown", "times_clicked"))
        return cls(contents.ids("users"), contents.ragged("clicks"), *counts)


def read_new_log(
    contents: Contents, settings: DknSettings, dataset: Dataset
) -> tuple[ClickLog, list[Any], list[Title]]:
    """Articles that the model does not hold are sent in full, and follow its own in every array."""
    catalogue = Catalogue.load(contents, settings.title_words)
    entries: list[Any] = list(catalogue.items)
    ids, titles = list(catalogue.items), list(catalogue.titles)
    if "items" in dataset.tables:
        for item, entry in Articles.read(dataset).entries_beyond(catalogue).items():
            mentions = entry["mentions"] and [(mention["entity_id"], mention["text"]) for mention in entry["mentions"]]
            ids.append(item)
            titles.append(catalogue.read(entry["title"], mentions))
            entries.append(entry)
    return read_log(dataset, Ids(ids), settings, seed=0), entries, titles


def requests_of(log: ClickLog, impressions: Ints, entries: Sequence[Any], window: int) -> Requests:
    def request(n: int) -> RawRequest:
        history, shown = (
            log.histories(impressions[n : n + 1], window).values,
            log.shown[impressions[n]][:MAX_CANDIDATES],
        )
        return {"history": [entries[item] for item in history], "candidates": [entries[item] for item in shown]}

    return Requests(len(impressions), request)


def contest_on_new_data(
    contents: Contents, settings: DknSettings, dataset: Dataset, predictor: Predictor
) -> Evaluation:
    (log, entries, titles), experience = read_new_log(contents, settings, dataset), Experience.load(contents)
    later = later_than_training(contents, Times(log.times, log.times_are_dates), dataset.summary, "impressions")
    no_past = np.flatnonzero(log.clicks.until(contents.facts["trained_until"]).lengths == 0)
    stored_rows = experience.user_ids.rows(log.user_ids[user] for user in no_past)
    stored = experience.clicks.take(stored_rows[stored_rows >= 0])
    log = log.preceded_by(no_past[stored_rows >= 0][stored.owners], stored.values)
    neighbours = contents.ragged("neighbours")
    return hold_contest(predictor, log, np.flatnonzero(later), entries, titles, neighbours, experience, settings.window)


def hold_contest(
    predictor: Predictor,
    log: ClickLog,
    impressions: Ints,
    entries: Sequence[Any],
    titles: Sequence[Title],
    neighbours: Ragged,
    experience: Experience,
    window: int,
) -> Evaluation:
    """`entries` are the articles as a request names them."""
    (shown, clicked), histories = log.offered(impressions), log.histories(impressions, window)
    n_new = len(titles) - len(experience.times_shown)
    times_shown, times_clicked = (np.pad(n, (0, n_new)) for n in (experience.times_shown, experience.times_clicked))
    overall = times_clicked.sum() / times_shown.sum()
    click_rates = ((times_clicked + PRIOR_IMPRESSIONS * overall) / (times_shown + PRIOR_IMPRESSIONS))[shown.values]
    readers = experience.clicks.matrix(len(titles)).T.tocsr()
    words = Vocabulary.of(word for title in titles for word in title.words)
    mentions = Ragged.from_lists(list(title.entities) for title in titles).matrix(len(neighbours))
    features = {
        "title_similarity": Ragged.from_lists(words.known_rows(title.words) for title in titles).matrix(len(words)),
        "graph_neighbours": mentions + mentions @ neighbours.matrix(len(neighbours)),
        "item_neighbours": readers,
    }
    baselines = {"click_rate": click_rates} | {
        name: similarity(tf_idf(x), histories, shown) for name, x in features.items()
    }
    scores = model_scores(predictor, entries, histories, shown)

    users, is_new = log.users[impressions], (times_shown + readers.sum(1) == 0)[shown.values]
    lists = shown.owners
    if not rankable(lists, clicked).any():
        lists = np.unique(users, return_inverse=True)[1][shown.owners]  # one article an impression: rank by user
    people = pd.Series(users[shown.owners]).groupby(lists).first().to_numpy()
    if not rankable(lists, clicked).any():
        raise UserError(
            "No user in the measured period has both a click and an unclicked article. The log is too small."
        )

    def measured(values: Floats) -> Metrics:
        new = list_metrics(values[is_new], clicked[is_new], lists[is_new], len(people))
        return list_metrics(values, clicked, lists, len(people)) | {
            f"new_{name}": metric for name, metric in new.items()
        }

    return Evaluation(
        people,
        "user",
        "auc",
        measured(scores),
        {name: measured(values) for name, values in baselines.items()},
        requests_of(log, impressions, entries, window),
    )


def model_scores(predictor: Predictor, entries: Sequence[Any], histories: Ragged, shown: Ragged) -> Floats:
    labels = [entry if isinstance(entry, str) else entry["item_id"] for entry in entries]
    lists = [
        (n, part) for n in range(len(shown)) for part in np.array_split(shown[n], 1 + len(shown[n]) // MAX_CANDIDATES)
    ]
    scores = []
    for start in progress(range(0, len(lists), CHUNK), "Measuring"):
        chunk = lists[start : start + CHUNK]
        requests = [
            {
                "history": [entries[i] for i in histories[n]],
                "candidates": [entries[i] for i in items],
                "explain": "none",
            }
            for n, items in chunk
        ]
        for (_, items), response in zip(chunk, predictor.predict(requests), strict=True):
            by_label = {prediction.label: prediction.score for prediction in response.predictions}
            scores += [by_label[labels[item]] for item in items]
    return np.array(scores)


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Rows of unit length, with the columns that few rows share weighted up."""
    weighted = (counts * (1 + np.log((1 + counts.shape[0]) / (1 + (counts > 0).sum(0))))).tocsr()
    return (weighted * (1 / np.maximum(1e-12, np.sqrt((weighted * weighted).sum(1))))[:, None]).tocsr()


def similarity(vectors: sparse.csr_array, histories: Ragged, shown: Ragged) -> Floats:
    """Each shown article's mean cosine with its impression's history."""
    scores = []
    for impressions in np.array_split(np.arange(len(shown)), 1 + len(shown) // 64):
        history, offered = histories.take(impressions), shown.take(impressions)
        clicks, candidates = sorted_set(history.values), sorted_set(offered.values)
        shares = history.matrix(vectors.shape[0])[:, clicks] * (1 / np.maximum(1, history.lengths))[:, None]
        means = (shares @ (vectors[clicks] @ vectors[candidates].T)).toarray()
        scores.append(means[offered.owners, np.searchsorted(candidates, offered.values)])
    return np.concatenate(scores)


def rankable(lists: Ints, clicked: Bools, n_lists: int = 0) -> Bools:
    return (np.bincount(lists, clicked, n_lists) > 0) & (np.bincount(lists, ~clicked, n_lists) > 0)


def list_metrics(scores: Floats, clicked: Bools, lists: Ints, n_lists: int) -> Metrics:
    """Means over the lists that hold both a click and an unclicked article. Ties get the mean of their ranks' worth."""
    by_list = pd.Series(scores).groupby(lists)
    first, last = (by_list.rank(method=end, ascending=False).to_numpy(np.int64) for end in ("min", "max"))
    sizes, n_clicks = np.bincount(lists, minlength=n_lists), np.bincount(lists, clicked, n_lists)
    ranks = np.arange(1, sizes.max(initial=0) + 1)

    def gained(worth: Floats) -> Floats:
        running = np.concatenate([[0], np.cumsum(worth)])
        total = np.bincount(lists, clicked * (running[last] - running[first - 1]) / (last - first + 1), n_lists)
        return np.where(rankable(lists, clicked, n_lists), total, np.nan)

    wins = n_clicks * sizes - gained(ranks.astype(float)) - n_clicks * (n_clicks - 1) / 2
    values = {
        "auc": metrics.ratio(wins, n_clicks * (sizes - n_clicks)),
        "mrr": metrics.ratio(gained(1 / ranks), n_clicks),
    }
    for k in CUTOFFS:
        discounts = (ranks <= k) / np.log2(ranks + 1)
        values[f"ndcg_at_{k}"] = metrics.ratio(gained(discounts), np.cumsum([0.0, *discounts])[n_clicks.astype(int)])
    return {name: metrics.mean(each) for name, each in values.items()}
