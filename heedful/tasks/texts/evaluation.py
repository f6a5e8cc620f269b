"""BLEU and chrF under any weights, and the baselines that answer with a text of the data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import regex

from heedful.evaluation.metrics import Metric, Metrics
from heedful.features.text import UNSPACED
from heedful.features.tokens import tokens_of
from heedful.ragged import Floats, Ints
from heedful.ranking import best_first
from heedful.tasks.texts.pairs import Pairs

NEIGHBOURS, MAX_POOL, SOURCES_A_PASS = 15, 50_000, 200
UNSPACED_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*")


def corpus_metric(metric: Any, texts: Sequence[str], references: Sequence[Sequence[str]]) -> Metric:
    """sacrebleu's corpus score is a function of counts that add up, so its own bootstrap calls these two methods."""

    def spaced(text: str) -> str:
        return UNSPACED_WORD.sub(r" \g<0> ", text)

    counts = np.array(
        [
            metric._extract_corpus_statistics([spaced(text)], [[spaced(one)] for one in own])[0]
            for text, own in zip(texts, references, strict=True)
        ]
    )
    return Metric(
        lambda weights: np.array([metric._compute_score_from_stats(own).score for own in (weights @ counts).tolist()])
    )


def judged(texts: Sequence[str], references: Sequence[Sequence[str]]) -> Metrics:
    from sacrebleu.metrics import BLEU, CHRF

    metrics = {"bleu": BLEU(force=True, effective_order=True), "chrf": CHRF()}
    return {name: corpus_metric(metric, texts, references) for name, metric in metrics.items()}


def tf_idf(texts: Iterable[str]) -> Any:
    """Of words and pairs of words, each row at a length of 1."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(tokenizer=lambda text: tokens_of(text)[0], token_pattern=None, ngram_range=(1, 2))
    return vectorizer.fit_transform(texts)


def pool_for(pairs: Pairs) -> Ints:
    """The sources whose texts the baselines may use. A bundle holds no texts, so other data lends its own."""
    pool = np.arange(len(pairs)) if pairs.trained_on is None else pairs.trained_on
    return pool[:: 1 + len(pool) // MAX_POOL]


def baseline_texts(pairs: Pairs, rows: Ints, pool: Ints, vectors: Floats) -> dict[str, list[str]]:
    """`vectors` has the sources of `rows`, and then those of the pool."""
    from sklearn.metrics.pairwise import euclidean_distances

    references = pairs.references.take(pool)
    likeness = tf_idf(texts := pairs.texts[references.values])

    def by_typicality(sources: Ints) -> Ints:
        """Their texts, from the one that is most like them all."""
        own = likeness[some := references.positions(sources).values]
        return some[np.argsort(-np.asarray(own @ own.sum(0).T).ravel(), kind="stable")]

    usual, chosen = by_typicality(np.arange(len(pool))), []
    keys, owners = [pd.factorize(pairs.frame[column])[0] for column in ("person", "copy")], references.owners[usual]
    for some in np.array_split(np.arange(len(rows)), 1 + len(rows) // SOURCES_A_PASS):
        distances = euclidean_distances(vectors[some], vectors[len(rows) :])
        distances[np.any([own[rows[some], None] == own[pool] for own in keys], axis=0)] = np.inf
        for own in distances:
            nearest = best_first(-own, min(NEIGHBOURS, np.isfinite(own).sum()))
            rankings = (usual[np.isfinite(own[owners])], by_typicality(nearest[:1]), by_typicality(nearest))
            chosen.append([texts[ranking[0]] if len(ranking) else "" for ranking in rankings])
    names = ("typical_text", "nearest_source", f"nearest_{NEIGHBOURS}_sources")
    return dict(zip(names, map(list, zip(*chosen, strict=True)), strict=True))
