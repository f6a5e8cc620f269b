"""Texts for sentences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.inputs import InputGroup, Inputs, Spans
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic
from heedful.features.text import words_of
from heedful.features.tokens import Tokens, whole_word
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Objects
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import Table
from heedful.tasks.sentences.table import letters_of
from heedful.tasks.sentences.topics import quoted_topics
from heedful.tasks.task import Split
from heedful.tasks.texts.evaluation import tf_idf
from heedful.tasks.texts.formats.parallel import read_parallel
from heedful.tasks.texts.pairs import ID, Pairs, is_too_long, pairs_table, with_words
from heedful.tasks.texts.request import TOO_LONG, TextsRequest
from heedful.tasks.texts.settings import GeneratorSettings, TranslatorSettings
from heedful.tasks.texts.task import TextsTask

EXAMPLE_WORDS = 5


@dataclass(frozen=True)
class SentenceTask(TextsTask):
    COLUMN = FIELD = "source"
    PEOPLE = "sentences"

    source_words: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    sources: Tokens | None = None  # of the data that it was fitted on

    @staticmethod
    def layout(settings: TranslatorSettings) -> Layout:
        formats = {"parallel": partial(read_parallel, languages=settings.languages)}
        return Layout([settings.with_split_column(pairs_table("source", ID))], formats)

    @classmethod
    def sources_in(cls, table: Table, dataset: Dataset, settings: GeneratorSettings) -> tuple[Table, Objects]:
        table = with_words(table, "source", dataset.summary)
        return table, table["source"].to_numpy(dtype=object)

    @staticmethod
    def identities(values: pd.Series) -> pd.Series:
        return letters_of(values.astype(str))

    def learnt_from(self, pairs: Pairs) -> Self:
        assert pairs.trained_on is not None
        sources, rows = self.sources or Tokens.of(pairs.frame["value"]), pairs.trained_on
        wholes = ([whole_word(own)] for own in sources.spellings)
        words = sources.common(wholes, rows, pairs.authors[rows], self.settings.vocabulary)
        return replace(super().learnt_from(pairs), source_words=words, sources=sources)

    def save(self, contents: Contents, split: Split[Pairs]) -> None:
        assert self.sources
        super().save(contents, split)
        contents.encoders.put_vocabulary("source_words", self.source_words)
        is_word, is_known = self.kinds_of(self.sources)
        contents.facts["unknown_words"] = round(float(np.sum(is_word & ~is_known) / max(1, is_word.sum())), 3)

    @classmethod
    def load(cls, contents: Contents, settings: GeneratorSettings) -> Self:
        return replace(super().load(contents, settings), source_words=contents.encoders.vocabulary("source_words"))

    def kinds_of(self, tokens: Tokens) -> tuple[Bools, Bools]:
        """Whether each is a word and not a mark, and whether it is a common one."""
        is_word = np.array([bool(words_of(own)) for own in tokens.spellings], dtype=bool)
        is_known = self.source_words.rows(map(whole_word, tokens.spellings)) >= 0
        return is_word[tokens.rows.values], (is_word & is_known)[tokens.rows.values]

    def given(self, request: TextsRequest) -> str:
        if request.source is None:
            raise RequestError("/source", "This model reads a sentence. Give `source`.")
        if is_too_long(request.source):
            raise RequestError("/source", f"The source has {TOO_LONG} Send one sentence at a time.")
        if not words_of(request.source, 1):
            raise RequestError("/source", "The source has no words.")
        return request.source

    def use(self, given: list[Any], inputs: Inputs) -> tuple[Tokens, tuple[InputGroup, ...]]:
        """An unknown word is still used: its place counts, and it can be copied."""
        tokens = Tokens.of(text or "" for text in given)
        cases, (is_word, is_known) = tokens.rows.owners, self.kinds_of(tokens)
        inputs.tally("source", cases[is_word], cases[is_known])
        return tokens, (inputs.use(Spans.of(cases, tokens.spans, lambda own: ["/source"] * len(own))),)

    def vectors(self, predictor: AnyPredictor, sources: pd.DataFrame) -> Floats:
        return tf_idf(sources["value"])

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return quoted_topics(evidence, self.settings.not_in_reasons)

    def example(self) -> dict[str, Any]:
        words = islice((own[1:-1] for own in self.source_words if words_of(own)), EXAMPLE_WORDS)
        return {"source": " ".join(words) or "example"}
