"""The base of the models that read words through the text encoder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.explain.inputs import InputGroup, Spans
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import shortened
from heedful.explain.scorer import B
from heedful.features.corpus import Corpus
from heedful.features.splits import Part
from heedful.models.sentence_encoder import SentenceEncoder, Words
from heedful.ragged import Floats, Ints, Ragged, objects, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.table import content_hash
from heedful.tasks.model import Model, N, to_device
from heedful.tasks.sentences.encoder import FOLDS, Looked, TextEncoder
from heedful.tasks.sentences.task import TextCases, TextTask

T = TypeVar("T", bound=TextTask)
WORDS_A_STEP = 60_000
NAME_BYTES = 300
UNKNOWN, NO_KNOWN_WORD = "not a word that this model knows", "has no word that this model knows"


@dataclass(frozen=True)
class KnownCases(TextCases):
    """Its corpus has only the words that the model knows."""

    given: Any  # as the task read them
    looked: Looked
    word_inputs: InputGroup
    sentence_inputs: InputGroup


class Left(NamedTuple):
    """What some masks leave. Masks that leave a sentence whole share it."""

    documents: Ragged  # each mask's rows of `words`
    words: Ragged  # of each sentence, as positions in the corpus
    sources: Ints  # the corpus's sentence that each is, perhaps less some words


class WordModel(Model[T, N, B]):
    MATCHES_WORDS: ClassVar[bool] = False  # by their spelling, so that it uses even those that it does not know

    encoder: TextEncoder
    frozen: Floats | None = None  # the language model's states for the training data
    is_only_checked = False

    def read_tables(self, dataset: Dataset) -> None:
        self.encoder, self.is_only_checked = (
            TextEncoder.read(self.settings, self.task.pieces, dataset),
            dataset.is_only_checked,
        )
        if self.encoder.model and not self.is_only_checked:
            self.frozen = self.encoder.frozen_states(self.split.examples.corpus, dataset.device)

    def fit_encoders(self) -> None:
        documents, training = self.split.examples, self.split.parts[Part.TRAINING]
        self.encoder = replace(self.encoder, pieces=self.task.pieces, linear=None)
        self.looked = self.encoder.look_up(documents.corpus.spellings)
        self.corpus, self.folds = self.known_in(documents.corpus, self.looked), np.full(len(documents), FOLDS)
        self.folds[training] = pd.Series(content_hash(documents.frame["person"])[training]).rank(method="dense") % FOLDS
        if self.settings.linear_term and not self.is_only_checked:
            tuned = self.task.baseline(self.split).tuned
            problem = self.task.problem(documents, training)
            self.encoder = self.encoder.with_linear_term(problem, tuned, self.folds, self.frozen)

    def known_in(self, corpus: Corpus, looked: Looked) -> Corpus:
        known = corpus.with_words(looked.is_known[corpus.sentences.values] | self.MATCHES_WORDS)
        return known if self.task.KEEPS_EVERY_SENTENCE else known.with_sentences(known.sentences.lengths > 0)

    def save(self, contents: Contents, network: N) -> None:
        self.encoder.save(contents)
        is_known = self.looked.is_known[self.split.examples.corpus.sentences.values]
        contents.facts["unknown_words"] = round(1 - float(is_known.mean()), 3)

    def load(self, contents: Contents) -> None:
        self.encoder = TextEncoder.load(contents, self.settings, self.task.pieces)

    def with_weights(self, weights: Any) -> Self:
        if self.encoder.model:
            self.encoder.model.network.to(self.device)
        return super().with_weights(weights)

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        lengths = self.corpus.lengths
        return [
            some
            for step in super().plan(part, rng)
            for some in np.array_split(step, min(len(step), 1 + lengths[step].sum() // WORDS_A_STEP))
        ]

    def words_of_examples(self, examples: Ints) -> tuple[Words, Ragged]:
        """Also each document's rows among their sentences."""
        documents = self.corpus.documents.take(examples)
        positions = self.corpus.sentences.positions(documents.values)
        words = self.encoder.words(
            self.looked,
            positions.mapped(self.corpus.sentences.values),
            None if self.frozen is None else self.frozen[positions.values],
            self.folds[examples][documents.owners][positions.owners],
        )
        return words, Ragged(np.arange(len(documents.values)), documents.offsets)

    def read(self, requests: Sequence[Any]) -> KnownCases:
        cases = self.task.read(requests)
        given, inputs, looked = cases.corpus, cases.inputs, self.encoder.look_up(cases.corpus.spellings)
        words, is_unknown = word_pointers(given), ~looked.is_known[given.sentences.values]
        used = inputs.ignore(words, {UNKNOWN: is_unknown & (not self.MATCHES_WORDS)})
        inputs.tally(self.task.TEXT, words.cases, words.cases[~is_unknown])
        is_empty = np.bincount(given.sentences.owners[used], minlength=len(given.sentences)) == 0
        sentences = sentence_pointers(given)
        kept = inputs.ignore(sentences, {NO_KNOWN_WORD: is_empty & (not self.task.KEEPS_EVERY_SENTENCE)})
        # A sentence of one word has that word's pointer, which then names the later of the two.
        groups = inputs.use(words.take(used)), inputs.use(sentences.take(kept))
        return KnownCases(inputs, cases.choices, self.known_in(given, looked), cases, looked, *groups)

    def words_at(self, cases: KnownCases, words: Ragged) -> Words:
        """For sentences that are given as the positions of their words."""
        return to_device(self.encoder.words(cases.looked, words.mapped(cases.corpus.sentences.values)), self.device)

    @property
    def sentence_encoder(self) -> SentenceEncoder:
        return cast(SentenceEncoder, self.network.encoder)

    def left_by(self, cases: KnownCases, masks: Masks, kept: Ragged, shared: Ints) -> Left:
        """Of each mask's `kept` sentences. The sorted `shared` has them all, and those that lose a word follow it."""
        sentences = cases.corpus.sentences
        rows, words = shared.searchsorted(kept.values), sentences.positions(shared)
        owners, gone = masks.removed_from(cases.word_inputs)
        places = kept.find(owners, sentences.owners[gone]) if len(gone) else gone
        if len(changed := sorted_set(places[places >= 0])):
            left = sentences.positions(kept.values[changed])
            left = left.where(masks.keeps(cases.word_inputs, kept.owners[changed][left.owners], left.values))
            rows[changed] = len(shared) + np.arange(len(changed))
            words = Ragged(
                np.append(words.values, left.values), np.append(words.offsets, words.offsets[-1] + left.offsets[1:])
            )
        return Left(Ragged(rows, kept.offsets), words, np.append(shared, kept.values[changed]))

    def sentence_nodes(self, cases: KnownCases, sentences: Ints, kind: str = "sentence") -> list[Node]:
        corpus, nodes = cases.corpus, []
        pointers, spans = cases.sentence_inputs.pointers.written(sentences), corpus.sentence_spans[sentences].tolist()
        for sentence, pointer, span in zip(sentences.tolist(), pointers, spans, strict=True):
            place = {"span": span} if corpus.fields[sentence].is_prose else {}
            nodes.append(node(kind, input=pointer, name=shortened(corpus.text_of(sentence), NAME_BYTES), **place))
        return nodes

    def word_nodes(self, cases: KnownCases, words: Ints, attention: Floats | None = None) -> list[Node]:
        """`words` are positions in the corpus."""
        corpus, nodes = cases.corpus, []
        sentences = (corpus.sentences.offsets.searchsorted(words, "right") - 1).tolist()
        for place, pointer in enumerate(cases.word_inputs.pointers.written(words)):
            span, row = corpus.word_spans[words[place]].tolist(), corpus.sentences.values[words[place]]
            name = corpus.fields[sentences[place]].text[slice(*span)]
            common = {"id": corpus.spellings[row]} if cases.looked.spelt.wholes[row] >= 0 else {}
            weight = None if attention is None else float(attention[place])
            nodes.append(node("word", input=pointer, **common, name=name, attention=weight, span=span))
        return nodes

    def learnt_tables(self) -> dict[str, pd.DataFrame]:
        """Each common word's vector and, with several sources, its attention over them when it stands alone."""
        words, names = self.task.pieces.words, self.encoder.source_names
        inputs = self.encoder.words(self.encoder.look_up(words), Ragged.singly(np.arange(len(words))))
        vectors, weights = (own.cpu().numpy() for own in self.sentence_encoder.mixed(to_device(inputs, self.device)))
        is_known = (inputs.rows.numpy() > 0) | (len(names) > 1)
        tables = {"word_embeddings": pd.DataFrame({"word": words, "embedding": list(vectors)})[is_known]}
        attention = {"word": np.repeat(words, len(names)), "source": names * len(words), "attention": weights.ravel()}
        return tables | ({"source_attention": pd.DataFrame(attention)} if len(names) > 1 else {})


def word_pointers(corpus: Corpus) -> Spans:
    owners = corpus.sentences.owners
    return Spans.of(
        corpus.documents.owners[owners], corpus.word_spans, lambda own: [f.pointer for f in corpus.fields[owners[own]]]
    )


def sentence_pointers(corpus: Corpus) -> Spans:
    """A field that is one sentence is named whole."""
    starts, ends = objects(corpus.sentence_spans[:, 0].tolist()), corpus.sentence_spans[:, 1].copy()
    for sentence, field in enumerate(corpus.fields):
        if not field.is_prose:
            step = field.pointer.rpartition("/")[2]
            starts[sentence], ends[sentence] = int(step) if step.isdecimal() else step, -1
    return Spans(corpus.documents.owners, starts, lambda own: [f.pointer for f in corpus.fields[own]], ends)
