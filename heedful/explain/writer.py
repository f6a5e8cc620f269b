"""Models whose outputs are texts that they write, where other models choose among labels."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heedful.explain.cases import Choices, Outputs, Targets
from heedful.explain.inputs import Inputs, flattened, members_of
from heedful.explain.masks import Masks
from heedful.explain.scorer import B, Scorer
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints, Ragged, is_repeat, objects


def choose_texts(requests: Sequence[Any], inputs: Inputs) -> Choices:
    """Candidates are scored as they are. A request without any gets one text by default."""
    (asked, pointers), (unwanted, others) = (
        members_of(field, [getattr(request, field) or () for request in requests])
        for field in ("candidates", "exclude")
    )
    texts = Vocabulary(dict.fromkeys([*asked, *unwanted]))
    rows, excluded = texts.rows(asked), Ragged.from_owners(others.cases, texts.rows(unwanted), len(requests))
    kept = inputs.ignore(pointers, {"repeated": is_repeat(pointers.cases, rows)})
    kept = kept[~excluded.holds(pointers.cases[kept], rows[kept])]
    candidates = Ragged.from_owners(pointers.cases[kept], rows[kept], len(requests))
    return Choices.of(requests, Targets(candidates, texts.array, objects([None] * len(texts))), excluded, default_k=1)


class Writer(Scorer[B]):
    """What it writes is then held fixed, and is scored, ranked and explained as candidates are."""

    @abstractmethod
    def write(self, batch: B, masks: Masks, k: Ints) -> list[list[str]]:
        """For each mask, up to k different texts."""

    def decode(self, batch: B, masks: Masks, choices: Choices) -> Outputs:
        given, writing = choices.candidates, choices.is_open.nonzero()[0]
        texts = [given.labels[given.rows[case]].tolist() for case in range(len(masks))]
        wanted = (choices.k + choices.excluded.lengths)[writing]
        for case, own in zip(
            writing, self.write(batch, masks.take(writing), wanted) if len(writing) else (), strict=True
        ):
            unwanted = set(given.labels[choices.excluded[case]])
            texts[case] = [text for text in own if text not in unwanted]
        labels, rows = flattened(texts)
        written = Targets(rows, objects(labels), objects([None] * len(labels)))
        return super().decode(batch, masks, replace(choices, candidates=written, is_open=np.zeros(len(masks), bool)))
