"""Most popular, EASE (Steck, WWW 2019) or item neighbours, recent neighbours, and a user's own most frequent."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from heedful.evaluation import metrics
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import best_first
from heedful.tasks.recommendations.links import first_choices, nearness
from heedful.tasks.recommendations.questions import Questions

MAX_EASE_ITEMS = 6_000
PENALTIES = (30.0, 200.0, 1_000.0)
HALF_LIVES = (2.0, 5.0, 20.0)
NEIGHBOURS_HALF_LIVES = (1.0, 2.0, 5.0, 20.0)
QUESTIONS_FOR_TUNING = 1_000
TUNED_AT = 20
SCORES_A_PASS = 8_000_000

Similarity = Callable[[sparse.csr_array], Floats]  # from weighted histories to scores, over the trained items


class Tuning(NamedTuple):
    penalty: float
    half_life: float | None  # in items; None where there are no times
    neighbours_half_life: float = 2.0


class Baselines:
    def __init__(self, histories: Ragged, n_items: int) -> None:
        self.choices = first_choices(histories)
        seen, self.counts = self.choices.matrix(n_items), np.bincount(histories.values, minlength=n_items)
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
            np.fill_diagonal(weights, 0)
            return lambda histories: histories @ weights
        unit = (self.seen * self.seen.sum(0) ** -0.5).tocsr()
        by_item = unit.T.tocsr()
        return lambda histories: ((histories @ by_item) @ unit).toarray()

    @cached_property
    def neighbours(self) -> Similarity:
        """How often an item came soon before or after another, over the root of that other's count."""
        near = nearness(self.choices, len(self.counts))[self.trained][:, self.trained]
        weights = (near * self.seen.sum(0)[:, None] ** -0.5).tocsr()
        return lambda histories: (histories @ weights).toarray()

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
        """The k best items that may be recommended, padded with -1."""
        top = np.full((len(rows), k), -1)
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) * len(self.counts) // SCORES_A_PASS):
            histories, left_out = questions.histories(rows[part])
            for n, scores in enumerate(self.scores(histories, similarity, half_life)):
                scores[left_out[n][left_out[n] < len(scores)]] = -np.inf
                if questions.availability.is_limited:
                    scores[~questions.is_available(rows[part[n]])] = -np.inf
                best = best_first(scores, k)
                best = best[np.isfinite(scores[best])]
                top[part[n], : len(best)] = best
        return top

    def tune(self, questions: Questions) -> Tuning:
        rows, has_times = (
            np.arange(len(questions))[:: 1 + len(questions) // QUESTIONS_FOR_TUNING],
            questions.times is not None,
        )

        def quality(similarity: Similarity, half_life: float | None) -> float:
            hits = questions.hits(rows, self.top_k(questions, rows, TUNED_AT, similarity, half_life))
            return float(metrics.ndcg(hits, questions.answers.lengths[rows], TUNED_AT).mean())

        results = {}
        for penalty in PENALTIES if self.name == "ease" else PENALTIES[:1]:
            similarity = self.similarity(penalty)
            for half_life in HALF_LIVES if has_times else [None]:
                results[Tuning(penalty, half_life)] = quality(similarity, half_life)
        best = max(results, key=results.__getitem__)
        return (
            best._replace(neighbours_half_life=max(NEIGHBOURS_HALF_LIVES, key=partial(quality, self.neighbours)))
            if has_times
            else best
        )

    def methods(self, tuning: Tuning, repeats: bool) -> dict[str, tuple[Similarity | None, float | None]]:
        similarity = self.similarity(tuning.penalty)
        methods: dict[str, tuple[Similarity | None, float | None]] = {
            "most_popular": (None, None),
            self.name: (similarity, None),
        }
        if tuning.half_life:
            methods[f"{self.name}_recent"] = similarity, tuning.half_life
            methods["recent_neighbours"] = self.neighbours, tuning.neighbours_half_life
        return methods | ({"own_most_frequent": (sparse.csr_array.toarray, None)} if repeats else {})
