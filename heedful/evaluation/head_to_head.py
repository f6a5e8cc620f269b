"""Two models' figures on the same examples, and whether one may take the other's place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from rich import box
from rich.console import RenderableType
from rich.table import Column, Table

from heedful.evaluation.comparison import Gain, compare, values_under
from heedful.evaluation.figures import signed
from heedful.evaluation.metrics import Evaluation
from heedful.evaluation.names import plain_name
from heedful.explain.terminal import plain

MARGIN = 0.05  # of the champion's figure


class Paired(Gain):
    a: float
    b: float


class HeadToHead(BaseModel):
    """A gain is positive where `a` is better."""

    a: str
    b: str
    headline: str
    metrics: dict[str, Paired]
    people: int
    examples: int
    verdict: str

    @property
    def is_no_worse(self) -> bool:
        """A loss is forgiven only if it may be chance and is small."""
        own = self.metrics[self.headline]
        return own.gain >= 0 or (own.high >= 0 and -own.gain <= MARGIN * abs(own.b))

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        headings = (Column(plain(text), justify="right") for text in (self.a, self.b, "gain", "95% interval"))
        table = Table("metric", *headings, box=box.SIMPLE_HEAD, pad_edge=False)
        for name, own in self.metrics.items():
            gain, *ends = signed(own.gain, own.low, own.high, least=4)
            cells = (name, f"{own.a:.4f}", f"{own.b:.4f}", gain, " ".join(ends))
            table.add_row(*map(plain, cells), style="bold" if name == self.headline else "")
        yield table
        yield plain(self.verdict, "bold")


def head_to_head(first: Evaluation, second: Evaluation, a: str, b: str, how: str) -> HeadToHead:
    values = values_under(second.model, np.ones((1, len(second.people))))
    shared = [name for name in first.model if name in values and np.isfinite(values[name][0])]
    ours, theirs = ({name: own.model[name] for name in shared} for own in (first, second))
    found = compare(replace(first, model=ours, baselines={b: theirs}))
    paired = {
        name: Paired(a=found.metrics[name], b=found.baselines[b][name], **dict(gain))
        for name, gain in found.gains[b].items()
    }
    own, n_people = paired[found.headline], len(np.unique(first.people))
    relation = "better than" if own.low > 0 else "worse than" if own.high < 0 else "not clearly different from"
    verdict = (
        f"{a} is {relation} {b} on {plain_name(found.headline, first.names)}: {own.a:.4f} against {own.b:.4f} "
        f"({own.in_words()}). That is from {first.requests.count:,} "
        f"examples of {n_people:,} {first.unit}s, on which neither was trained. {how}"
    )
    return HeadToHead(
        a=a,
        b=b,
        headline=found.headline,
        metrics=paired,
        people=n_people,
        examples=first.requests.count,
        verdict=verdict,
    )
