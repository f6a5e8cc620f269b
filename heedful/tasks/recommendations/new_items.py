"""The components of items that requests describe, as a network reads them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.errors import RequestError
from heedful.features.reduction import Projection
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.tasks.recommendations.cases import RecommendationCases
from heedful.tasks.recommendations.tags import Tags

LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class NewItems:
    tags: Ragged
    vector_rows: Ragged
    vectors: Floats

    @classmethod
    def of(cls, cases: RecommendationCases, tags: Tags, projection: Projection | None) -> NewItems | None:
        """Lists what cannot be used as ignored."""
        if not cases.new_items:
            return None
        inputs, tag_rows, vectors = cases.inputs, [], []
        for case, pointer, entry in cases.new_items:
            rows, given = tags.names.rows(entry.get("tags") or []).tolist(), entry.get("vectors") or []
            for place in (place for place, row in enumerate(rows) if row < 0):
                inputs.ignore_one(case, f"{pointer}/tags/{place}", "not a tag that this model knows")
            tag_rows.append(sorted(set(rows) - {-1}))
            if given and not projection:
                inputs.ignore_one(case, f"{pointer}/vectors", "this model cannot place vectors")
            elif projection and any(len(vector) != len(projection.mean) for vector in given):
                problem = RequestError(f"{pointer}/vectors", f"Each vector must hold {len(projection.mean)} numbers.")
                inputs.refusals.setdefault(case, problem)
            vectors.append(given if projection and case not in inputs.refusals else [])
        every = [vector for own in vectors for vector in own]
        table = placed(np.array(every).clip(-1e30, 1e30), projection) if projection and every else np.zeros((0, 1))
        return cls(
            Ragged.from_lists(tag_rows), Ragged(np.arange(len(every)), offsets_of(list(map(len, vectors)))), table
        )


def placed(vectors: Floats, projection: Projection) -> Floats:
    return projection(vectors).clip(-LARGEST, LARGEST).astype(np.float16)


def own_ids(items: Ints, n_items: int) -> Ints:
    """-1 for a new item."""
    return np.where(items < n_items, items, -1)


def tags_of(items: Ints, tags: Tags, new_items: NewItems | None) -> Ragged:
    n_items = len(tags.rows)
    own = tags.rows.take_known(own_ids(items, n_items))
    return own.followed_by(new_items.tags.take_known((items - n_items).clip(-1))) if new_items else own
