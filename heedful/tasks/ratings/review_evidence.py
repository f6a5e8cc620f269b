"""The evidence for a rating: the user's reviews and the item's, each with the words that D-Attn attended to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from heedful.explain.cases import Targets
from heedful.explain.nodes import Node, node
from heedful.ragged import Floats, Ints
from heedful.tasks.ratings.cases import OlderReviews, RatingCases
from heedful.tasks.ratings.review_encoder import ReviewEncoder


def user_review_nodes(cases: RatingCases, positions: Ints, encoder: ReviewEncoder, words: Sequence[Any]) -> list[Node]:
    own = cases.user_reviews.take(positions)
    texts = (text if row < 0 else encoder.texts[row] for row, text in zip(own.rows.tolist(), own.texts, strict=True))
    columns = (
        cases.user_inputs.pointers.written(positions),
        own.item_ids,
        own.titles,
        own.ratings.tolist(),
        texts,
        words,
    )
    return [
        node(
            "user_review",
            input=pointer,
            id=id_,
            name=f"{title}, rated {rating:g}",
            rating=rating,
            text=encoder.shown(text),
            parts=parts,
        )
        for pointer, id_, title, rating, text, parts in zip(*columns, strict=True)
    ]


def item_review_nodes(
    cases: RatingCases,
    positions: Ints,
    ids: Sequence[str],
    ratings: Floats,
    encoder: ReviewEncoder,
    words: Sequence[Any],
) -> list[Node]:
    rows = cases.item_reviews.values[positions]
    columns = (cases.item_inputs.pointers.written(positions), ids, ratings[rows].tolist(), rows.tolist(), words)
    return [
        node(
            "item_review",
            input=pointer,
            id=id_,
            name=f"Rated {rating:g}",
            rating=rating,
            text=encoder.shown(encoder.texts[row]),
            parts=parts,
        )
        for pointer, id_, rating, row, parts in zip(*columns, strict=True)
    ]


def add_older(trees: list[list[Node]], kind: str, older: OlderReviews, totals: Floats, targets: Targets) -> None:
    if len(having := np.flatnonzero(totals[:, 1])):
        pointers = older.group.pointers.written(older.positions[targets.rows.values[having]])
        for target, pointer in zip(having, pointers, strict=True):
            name = f"The ratings of {totals[target, 1]:,.0f} older reviews"
            trees[target].append(node(kind, input=pointer, name=name, text=""))
