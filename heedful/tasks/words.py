"""What the two text tasks share: the settings, storage and embedding of their words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

import torch
from pydantic import BaseModel, Field

from heedful.bundle import Contents
from heedful.explain.inputs import Inputs
from heedful.features.lexicon import Lexicon
from heedful.features.text import spans_of
from heedful.features.word_vectors import WordVectors, read_word_vectors
from heedful.models.words import Texts, WordEmbedding
from heedful.ragged import Ragged
from heedful.tables.dataset import Dataset


class WordSettings(BaseModel):
    WORD_GAIN: ClassVar[float] = 1.0

    width: int
    min_count: int = Field(2, ge=1, description="A word in fewer training texts than this is not learned.")
    word_vectors: str | None = Field(
        None, description="A GloVe or word2vec text file, or a Hugging Face model's name or folder."
    )

    def read_word_vectors(self, texts: Iterable[Sequence[str]], dataset: Dataset) -> WordVectors | None:
        if not self.word_vectors:
            return None
        wanted = {word for text in texts for word in text}
        pretrained = read_word_vectors(self.word_vectors, wanted, self.width)
        covered = sum(word in pretrained.words for word in wanted)
        dataset.file_digests["word_vectors"] = pretrained.digest
        dataset.summary.notes.append(f"The pretrained vectors cover {covered:,} of {len(wanted):,} distinct words.")
        return pretrained

    def word_embedding(self, lexicon: Lexicon, pretrained: WordVectors | None = None) -> WordEmbedding:
        embedding = WordEmbedding(
            len(lexicon.words), lexicon.n_learned, self.width, bool(self.word_vectors), self.WORD_GAIN
        )
        if pretrained:
            embedding.pretrained = torch.from_numpy(lexicon.table_of(pretrained))
        return embedding


def save_lexicon(lexicon: Lexicon, contents: Contents) -> None:
    contents.encoders.put_vocabulary("words", lexicon.words)
    contents.facts["learned_words"] = lexicon.n_learned


def load_lexicon(contents: Contents) -> Lexicon:
    return Lexicon(contents.encoders.vocabulary("words"), contents.facts["learned_words"])


def ignore_unread_words(inputs: Inputs, case: int, pointer: str, text: str, rows: Sequence[int], is_cut: bool) -> None:
    """`rows` are those of the words that were read. Lists each unknown one, and the rest, by its place in the text."""
    if is_cut or 0 in rows:
        unknown = [n for n, row in enumerate(rows) if not row]
        spans = spans_of(text, len(rows) + 1 if is_cut else unknown[-1] + 1)
        for start, end in (spans[n] for n in unknown if n < len(spans)):
            inputs.ignore_one(case, f"{pointer}#{start}-{end}", "not a word that this model knows")
        if is_cut:
            inputs.ignore_one(case, f"{pointer}#{spans[-1][0]}-{len(text)}", f"beyond the first {len(rows)} words")


def text_tensors(texts: Ragged) -> Texts:
    return Texts(*map(torch.from_numpy, (texts.values, texts.owners, texts.lengths)))
