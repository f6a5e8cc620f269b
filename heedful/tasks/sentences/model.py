"""The base of the models that encode each sentence by itself, so that a mask encodes only those that it changes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.models.sentence_encoder import Sentences, Words
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.tasks.model import N
from heedful.tasks.sentences.word_model import KnownCases, T, WordModel

WORDS_A_PASS, MAX_EFFECTS = 20_000, 12_000


class Encoded(NamedTuple):
    cases: Any
    sentences: Sentences


class Masked(NamedTuple):
    """What some masks leave."""

    documents: Ragged  # each mask's rows of `sentences`
    sentences: Sentences
    words: Ragged  # of each of those, as positions in the corpus
    sources: Ints  # the corpus's sentence that each is, perhaps less some words


class SentenceModel(WordModel[T, N, Encoded]):
    def most_effects(self, targets: Targets) -> int:
        return MAX_EFFECTS

    def in_passes(self, cases: KnownCases, words: Ragged) -> Iterator[Words]:
        bounds = np.flatnonzero(np.diff(words.offsets[:-1] // WORDS_A_PASS)) + 1
        for some in np.split(np.arange(len(words)), bounds):
            stop_if_unwanted()
            yield self.words_at(cases, words.take(some))

    def pooled(self, words: Words) -> Sentences:
        return self.sentence_encoder(words).sentences

    def sentences_of(self, cases: KnownCases, words: Ragged) -> Sentences:
        return Sentences(*map(torch.cat, zip(*map(self.pooled, self.in_passes(cases, words)), strict=True)))

    def encode(self, cases: KnownCases) -> Encoded:
        sentences = cases.corpus.sentences
        return Encoded(cases, self.sentences_of(cases, Ragged(np.arange(len(sentences.values)), sentences.offsets)))

    def under(self, batch: Encoded, masks: Masks) -> Masked:
        cases = batch.cases
        shared = cases.corpus.documents.take(sorted_set(masks.cases)).values
        left = self.left_by(cases, masks, masks.kept(cases.sentence_inputs), shared)
        states = Sentences(*(part[self.tensor(shared)] for part in batch.sentences))
        if len(changed := np.arange(len(shared), len(left.words))):
            later = self.sentences_of(cases, left.words.take(changed))
            states = Sentences(*map(torch.cat, zip(states, later, strict=True)))
        return Masked(left.documents, states, left.words, left.sources)

    def states_of(self, cases: KnownCases, words: Ragged) -> tuple[Floats, torch.Tensor, torch.Tensor]:
        """The attention, state and linear term of each word of some sentences."""
        parts = [
            (own.attention, own.states, own.linear) for own in map(self.sentence_encoder, self.in_passes(cases, words))
        ]
        attention, states, linear = map(torch.cat, zip(*parts, strict=True))
        return attention.cpu().numpy(), states, linear
