"""The expander as a directions model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from heedful.models.expander import Expander
from heedful.tasks.directions.task import DirectionsCases, DirectionsTask
from pydantic import Field
from torch import Tensor

from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.scorer import TokenEvidence
from heedful.explain.writer import Writer
from heedful.features.text import spans_of, words_of
from heedful.ragged import Floats, Ints, Ragged
from heedful.tasks.model import Model, to_device
from heedful.tasks.settings import Settings

END, UNKNOWN, FIRST_WORD = 0, 1, 2  # tokens. END also stands before a text
MAX_WORDS = 30


class ExpanderSettings(Settings):
    width: int = Field(32, ge=1, le=1024, description="Size of word vectors and states.")
    learning_rate: float = Settings.with_default("learning_rate", 0.01)


class Step(NamedTuple):
    source: Tensor
    mask: Tensor
    text: Tensor  # with END before and after it
    is_text: Tensor


class ExpanderModel(Model[DirectionsTask, Expander, DirectionsCases], Writer[DirectionsCases]):
    TASK, SETTINGS = DirectionsTask, ExpanderSettings

    def build(self) -> Expander:
        return Expander(FIRST_WORD + len(self.task.words), self.settings.width)

    def step_of(self, sources: Ragged, texts: Iterable[str]) -> Step:
        written = Ragged.from_lists([END, *self.task.words.rows(words_of(text)) + FIRST_WORD, END] for text in texts)
        source, mask = sources.padded()
        return Step(*map(torch.from_numpy, (source + FIRST_WORD, mask, *written.padded())))

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        orders = self.split.examples.iloc[examples]
        sources = Ragged.from_lists(self.task.words.known_rows(words_of(text)) for text in orders["shorthand"])
        return self.step_of(sources, orders["text"])

    def loss(self, network: Expander, step: Step) -> Tensor:
        return -run(network, step)[0].sum(-1)

    def step_for(self, cases: DirectionsCases, masks: Masks, targets: Targets) -> Step:
        sources = masks.kept(cases.shorthand).mapped(cases.words).take(targets.rows.owners)
        return to_device(self.step_of(sources, targets.labels[targets.rows.values]), self.device)

    def score(self, batch: DirectionsCases, masks: Masks, targets: Targets) -> Floats:
        return run(self.network, self.step_for(batch, masks, targets))[0].cpu().numpy()

    def write(self, batch: DirectionsCases, masks: Masks, k: Ints) -> list[list[str]]:
        """One text each, by always taking the likeliest word."""
        step = to_device(self.step_of(masks.kept(batch.shorthand).mapped(batch.words), [""] * len(masks)), self.device)
        text = step.text[:, :1]
        while text.shape[1] <= MAX_WORDS and not (text[:, 1:] == END).any(1).all():
            scores = self.network(step.source, step.mask, text)[0][:, -1]
            scores[:, UNKNOWN] = -torch.inf
            text = torch.cat([text, scores.argmax(-1, keepdim=True)], 1)
        rows = [[*tokens, END] for tokens in text[:, 1:].tolist()]
        return [[" ".join(self.task.words[token - FIRST_WORD] for token in row[: row.index(END)])] for row in rows]

    def tokens(self, batch: DirectionsCases, mask: Masks, targets: Targets) -> list[list[TokenEvidence]]:
        attention = run(self.network, self.step_for(batch, mask, targets))[1].tolist()
        return [
            [TokenEvidence(span, self.nodes(batch, mask, own[n])) for n, span in enumerate(spans_of(text))]
            for text, own in zip(targets.labels[targets.rows.values], attention, strict=True)
        ]

    def evidence(self, batch: DirectionsCases, mask: Masks, targets: Targets) -> list[list[Node]]:
        """A word's attention is its mean over the text."""
        is_text = (step := self.step_for(batch, mask, targets)).is_text[:, 1:, None]
        attention = (run(self.network, step)[1] * is_text).sum(1) / is_text.sum(1)
        return [self.nodes(batch, mask, own) for own in attention.tolist()]

    def nodes(self, cases: DirectionsCases, mask: Masks, attention: list[float]) -> list[Node]:
        kept = mask.kept(cases.shorthand).values
        columns = zip(cases.shorthand.pointers.written(kept), self.task.words.array[cases.words[kept]], strict=True)
        return [
            node("word", input=pointer, id=word, name=word, attention=attention[n])
            for n, (pointer, word) in enumerate(columns)
        ]


def run(network: Expander, step: Step) -> tuple[Tensor, Tensor]:
    """The log-probability [E, T] of each word of the text and of its end, and the attention before each."""
    scores, attention = network(step.source, step.mask, step.text[:, :-1])
    return scores.gather(-1, step.text[:, 1:, None]).squeeze(-1) * step.is_text[:, 1:], attention


MODEL = ExpanderModel
