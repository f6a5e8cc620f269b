"""Measures a click predictor and the baselines on the same impressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metrics, Truth
from heedful.explain.messages import Requests
from heedful.explain.predictor import AnyPredictor
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Bools, Floats, Ints, Ragged, grown, sorted_set
from heedful.tables.times import Moment
from heedful.tasks.clicks.log import ClickLog
from heedful.tasks.clicks.titles import Title

PRIOR_IMPRESSIONS = 10
CUTOFFS = (5, 10)


@dataclass(frozen=True)
class Baselines:
    """What they need besides the titles and the stored histories."""

    times_shown: Ints
    times_clicked: Ints
    neighbours: Ragged  # of each entity

    @classmethod
    def fit(cls, log: ClickLog, training: Ints, neighbours: Ragged) -> Baselines:
        (shown, clicked), n_items = log.offered(training), len(log.clicks.item_ids)
        return cls(
            np.bincount(shown.values, minlength=n_items),
            np.bincount(shown.values[clicked], minlength=n_items),
            neighbours,
        )

    def extended(self, n_items: int, neighbours: Ragged) -> Baselines:
        return Baselines(grown(self.times_shown, n_items), grown(self.times_clicked, n_items), neighbours)

    def save(self, contents: Contents) -> None:
        contents.store.arrays |= {"times_shown": self.times_shown, "times_clicked": self.times_clicked}
        contents.store.put_ragged("neighbours", self.neighbours)

    @classmethod
    def load(cls, contents: Contents) -> Baselines:
        return cls(
            contents.store.arrays["times_shown"],
            contents.store.arrays["times_clicked"],
            contents.store.ragged("neighbours"),
        )

    def scores(
        self, titles: Sequence[Title], stored: Ragged, histories: Ragged, shown: Ragged
    ) -> tuple[dict[str, Floats], Bools]:
        """Each baseline's score for each shown article, and whether training never saw that article."""
        n_new, n_entities = len(titles) - len(self.times_shown), len(self.neighbours)
        times_shown, times_clicked = (np.pad(counts, (0, n_new)) for counts in (self.times_shown, self.times_clicked))
        overall = times_clicked.sum() / times_shown.sum()
        click_rates = (times_clicked + PRIOR_IMPRESSIONS * overall) / (times_shown + PRIOR_IMPRESSIONS)
        readers = stored.matrix(len(titles)).T.tocsr()
        words = Vocabulary.of(word for title in titles for word in title.words)
        mentions = Ragged.from_lists(list(title.entities) for title in titles).matrix(n_entities)
        features = {
            "title_similarity": Ragged.from_lists(words.known_rows(title.words) for title in titles).matrix(len(words)),
            "graph_neighbours": mentions + mentions @ self.neighbours.matrix(n_entities),
            "item_neighbours": readers,
        }
        similarities = {name: similarity(tf_idf(counts), histories, shown) for name, counts in features.items()}
        return {"click_rate": click_rates[shown.values]} | similarities, (times_shown + readers.sum(1) == 0)[
            shown.values
        ]


def evaluate(
    predictor: AnyPredictor,
    requests: Requests,
    log: ClickLog,
    impressions: Ints,
    baselines: dict[str, Floats],
    is_new: Bools,
) -> Evaluation:
    (shown, clicked), users, ids = log.offered(impressions), log.users[impressions], log.clicks.item_ids.array
    answers = enumerate(progress(predictor.scores(requests), "Measuring", requests.count))
    scores = np.array([by_label[label] for n, by_label in answers for label in ids[shown[n]]])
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

    def truth(n: int) -> Truth:
        values = dict(zip(ids[shown[n]], clicked[slice(*shown.offsets[n : n + 2])].astype(float).tolist(), strict=True))
        time = Moment(float(log.times[impressions[n]]), log.times_are_dates)
        return Truth(log.clicks.user_ids[users[n]], values, None, str(time))

    others = {name: measured(values) for name, values in baselines.items()}
    return Evaluation(
        people, "user", "auc", measured(scores), others, requests, truth, {"^new_(.*)": r"\1 among new articles"}
    )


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
