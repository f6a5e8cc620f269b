"""Most popular, and EASE (Steck, WWW 2019) or item neighbours, with and without weight on recent items."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from heedful.evaluation import metrics
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import best_first
from heedful.tasks.recommendations.questions import Questions

MAX_EASE_ITEMS = 6_000
PENALTIES = (30.0, 200.0, 1_000.0)
HALF_LIVES = (2.0, 5.0, 20.0)
QUESTIONS_FOR_TUNING = 1_000
TUNED_AT = 20
SCORES_A_PASS = 8_000_000

Similarity = Callable[[sparse.csr_array], Floats]  # from weighted histories to scores, over the trained items


class Tuning(NamedTuple):
    penalty: float
    half_life: float | None  # in items; None where there are no times


class Baselines:
    def __init__(self, histories: Ragged, n_items: int) -> None:
        seen = histories.matrix(n_items)
        self.counts = seen.sum(0)
        self.trained = np.flatnonzero(self.counts)
        self.seen = seen[:, self.trained]
        self.name = "ease" if len(self.trained) <= MAX_EASE_ITEMS else "item_neighbours"

    @cached_property
    def together(self) -> Floats:
        return (self.seen.T @ self.seen).toarray()

    def similarity(self, penalty: float) -> Similarity:
        if self.name == "ease":
            inverse = linalg.inv(
                self.together + np.diag(np.full(len(self.trained), penalty, np.float32)), overwrite_a=True
            )
            weights = np.ascontiguousarray(inverse / -np.diag(inverse))
            return lambda histories: histories @ weights  # its diagonal touches only seen items, which are left out
        unit = (self.seen * self.counts[self.trained] ** -0.5).tocsr()
        by_item = unit.T.tocsr()
        return lambda histories: ((histories @ by_item) @ unit).toarray()

    def scores(self, histories: Ragged, similarity: Similarity | None, half_life: float | None) -> Floats:
        """Popularity alone without a similarity. With one, popularity breaks ties and serves empty histories."""
        scores = np.tile((1e-6 * self.counts / self.counts.max()).astype(np.float32), (len(histories), 1))
        if similarity:
            known = histories.values < len(self.counts)
            ages = histories.lengths[histories.owners] - 1 - histories.places
            weights = 0.5 ** np.minimum(ages / (half_life or np.inf), 60)
            entries = (weights[known].astype(np.float32), (histories.owners[known], histories.values[known]))
            scores[:, self.trained] += similarity(sparse.csr_array(entries, scores.shape)[:, self.trained])
        return scores

    def top_k(
        self, questions: Questions, rows: Ints, k: int, similarity: Similarity | None, half_life: float | None
    ) -> Ints:
        """The k best unseen items, padded with -1."""
        top = np.full((len(rows), k), -1)
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) * len(self.counts) // SCORES_A_PASS):
            histories = questions.histories(rows[part])
            for n, scores in enumerate(self.scores(histories, similarity, half_life)):
                scores[histories[n][histories[n] < len(scores)]] = -np.inf
                best = best_first(scores, k)
                best = best[np.isfinite(scores[best])]
                top[part[n], : len(best)] = best
        return top

    def tune(self, questions: Questions, has_times: bool) -> Tuning:
        rows = np.arange(len(questions))[:: 1 + len(questions) // QUESTIONS_FOR_TUNING]
        results = {}
        for penalty in PENALTIES if self.name == "ease" else PENALTIES[:1]:
            similarity = self.similarity(penalty)
            for half_life in HALF_LIVES if has_times else [None]:
                hits = questions.hits(rows, self.top_k(questions, rows, TUNED_AT, similarity, half_life))
                results[Tuning(penalty, half_life)] = metrics.ndcg(
                    hits, questions.answers.lengths[rows], TUNED_AT
                ).mean()
        return max(results, key=results.__getitem__)

    def methods(self, tuning: Tuning) -> dict[str, tuple[Similarity | None, float | None]]:
        similarity = self.similarity(tuning.penalty)
        recent = {f"{self.name}_recent": (similarity, tuning.half_life)} if tuning.half_life else {}
        return {"most_popular": (None, None), self.name: (similarity, None), **recent}
