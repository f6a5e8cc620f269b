"""The base of the generators that read a sentence."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch

from heedful.bundle import Contents
from heedful.explain.nodes import Node, node
from heedful.features.tokens import Tokens, subwords_of, whole_word
from heedful.features.vocabulary import Vocabulary
from heedful.models.bahdanau import SourceWords
from heedful.models.decoder import Decoder
from heedful.models.recurrent import BothWays
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import leading
from heedful.tasks.texts.bounds import repeats_in, usual_most
from heedful.tasks.texts.generator import NO_WORDS, Generator
from heedful.tasks.texts.request import MAX_TOKENS
from heedful.tasks.texts.sentence_task import SentenceTask
from heedful.tasks.texts.task import SourceCases

PAPERS = {"residual": False, "copies": False, "reads": "words"}
SPARE_TOKENS = 2
WORDS_A_TOKEN = 30  # the leading ones of a longer source


class Translator(Generator[SentenceTask]):
    TASK, SAMPLE_FOLDER = SentenceTask, "sentences"
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"width": 48, "epochs": 8, "learning_rate": 0.005}
    ENCODER: ClassVar[Callable[..., Any]]
    parts_of: Callable[[str], list[str]] = staticmethod(subwords_of)

    parts: Vocabulary  # of words' spellings
    growth: float  # the most tokens of a text for each of its source's

    def fit_encoders(self) -> None:
        pairs, self.pieces = self.split.examples, self.task.sources
        rows, most = pairs.trained_on, self.settings.vocabulary * (self.settings.reads != "words")
        self.parts = self.pieces.common(map(self.parts_of, self.pieces.spellings), rows, pairs.authors[rows], most)
        texts = pairs.references.take(rows)
        ratios = pairs.tokens.rows.lengths[texts.values] / self.pieces.rows.lengths[rows][texts.owners]
        self.growth = float(np.ceil(2 * usual_most(ratios)) / 2)

    def save(self, contents: Contents, network: Decoder) -> None:
        contents.encoders.put_vocabulary("spelling", self.parts)
        contents.facts["growth"] = self.growth

    def load(self, contents: Contents) -> None:
        self.parts, self.growth = contents.encoders.vocabulary("spelling"), contents.facts["growth"]

    def build(self) -> Decoder:
        encoder = type(self).ENCODER(self.settings, len(self.task.source_words), len(self.parts))
        return Decoder(encoder, len(self.task.words), self.settings.copies)

    def copyable(self, pieces: Tokens) -> Vocabulary:
        return pieces.spellings if self.settings.copies else NO_WORDS

    def bounds(self, pieces: Tokens, kept: Ragged) -> tuple[Ints, Ints]:
        """They follow the source, whose own repeats may be repeated."""
        longest = (SPARE_TOKENS + self.growth * kept.lengths).astype(np.int64).clip(max=MAX_TOKENS)
        return longest, np.maximum(super().bounds(pieces, kept)[1], repeats_in(kept.mapped(pieces.rows.values)))

    def rows_of(self, spelling: str) -> list[int]:
        return self.parts.known_rows(self.parts_of(spelling))

    def tensors(self, pieces: Tokens, kept: Ragged) -> Any:
        distinct, words = np.unique(pieces.rows.values[kept.values], return_inverse=True)
        spellings = pieces.spellings.array[distinct]
        wholes = (1 + self.task.source_words.rows(map(whole_word, spellings))) * (self.settings.reads != "spelling")
        parts, places = Ragged.from_lists(map(self.rows_of, spellings)), Ragged(np.arange(len(words)), kept.offsets)
        arrays = map(torch.from_numpy, (wholes, 1 + parts.values, parts.offsets, words, places.grid()))
        return SourceWords(BothWays.of(kept.offsets), *arrays)

    def listed(self, weights: Floats, is_whole: bool) -> Ints:
        return leading(weights, len(weights) if is_whole else WORDS_A_TOKEN)

    def nodes(self, batch: SourceCases, kept: Ints, weights: Floats, inner: Floats, is_whole: bool) -> list[Node]:
        places, tokens, nodes = self.listed(weights[: len(kept)], is_whole), batch.pieces, []
        for place, pointer in zip(places, batch.groups[0].pointers.written(kept[places]), strict=True):
            name = tokens.spellings[tokens.rows.values[kept[place]]].strip() or " "
            common = {"id": whole[1:-1]} if (whole := whole_word(name)) in self.task.source_words else {}
            span, weight = tokens.spans[kept[place]].tolist(), float(weights[place])
            nodes.append(node("word", input=pointer, **common, name=name, attention=weight, span=span))
        return nodes
