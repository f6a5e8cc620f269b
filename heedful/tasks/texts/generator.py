"""The base of the models that write with the shared decoder. A subclass supplies its source's pieces."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.explain.scorer import TokenEvidence, passes
from heedful.explain.writer import Writer
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.features.tokens import Tokens, joined, spelt, tokens_of
from heedful.features.vocabulary import Vocabulary
from heedful.models.beam_search import Search, beam_search
from heedful.models.decoder import END, FIRST_WORD, RARE, Decoder, Scored, Written
from heedful.ragged import Floats, Ints, Ragged
from heedful.tasks.model import Model, to_device
from heedful.tasks.texts.request import MAX_WRITTEN
from heedful.tasks.texts.task import SourceCases, TextsTask

T = TypeVar("T", bound=TextsTask)
NO_WORDS = Vocabulary([])
NUMBERS_A_PASS = 20_000_000
WORDS_FOR_EFFECTS = 100_000
STEPS_SORTED_TOGETHER = 20
TELLING_WORDS = 8


class Step(NamedTuple):
    sources: Any
    written: Written


class Generator(Model[T, Decoder, SourceCases], Writer[SourceCases]):
    """`pieces.rows` has each source's pieces. Wherever a method takes `kept`, that holds positions among those."""

    pieces: Any  # of the training data

    @abstractmethod
    def tensors(self, pieces: Any, kept: Ragged) -> Any:
        """For the encoder, with a source for each row."""

    @abstractmethod
    def nodes(self, batch: SourceCases, kept: Ints, weights: Floats, inner: Floats, is_whole: bool) -> list[Node]:
        """From the encoder's attention for one written word, or from its mean over the whole text."""

    def copyable(self, pieces: Any) -> Vocabulary:
        """The spellings that `pieces.rows` holds, if they can be copied."""
        return NO_WORDS

    def kept(self, batch: SourceCases, masks: Masks) -> Ragged:
        return masks.kept(batch.groups[0])

    def numbered(self, spellings: Iterable[str], copyable: Vocabulary) -> Ints:
        """As the decoder knows words: by the vocabulary, or else by the sources, or else as a rare one."""
        known, copied = self.task.words.rows(spellings := list(spellings)), copyable.rows(spellings)
        return np.select(
            [known >= 0, copied >= 0], [FIRST_WORD + known, FIRST_WORD + len(self.task.words) + copied], RARE
        )

    def copies(self, pieces: Any, kept: Ragged) -> Tensor:
        if not len(copyable := self.copyable(pieces)):
            return torch.zeros(len(kept), 0, dtype=torch.int64)
        words = self.numbered(copyable.array[pieces.rows.values[kept.values]], copyable)
        return torch.from_numpy(Ragged(words, kept.offsets).grid())

    def step_of(self, pieces: Any, kept: Ragged, owners: Ints, tokens: Tokens, texts: Ints) -> Step:
        """For some of the `tokens`' texts, each with its row of `kept`."""
        rows = tokens.rows.take(texts)
        distinct, places = np.unique(rows.values, return_inverse=True)
        words = Ragged(self.numbered(tokens.spellings.array[distinct], self.copyable(pieces))[places], rows.offsets)
        ended = words.followed_by(Ragged.singly(np.full(len(texts), END))).grid()
        written = Written(torch.from_numpy(owners), torch.from_numpy(ended), self.copies(pieces, kept))
        return Step(self.tensors(pieces, kept), written)

    def new_network(self, rng: np.random.Generator) -> Decoder:
        network, pairs = self.build(), self.split.examples
        texts = pairs.tokens.rows.take(pairs.references.take(pairs.trained_on).values)
        rows = self.numbered(pairs.tokens.spellings, NO_WORDS)[texts.values]
        counts = np.bincount(np.append(rows, np.full(len(texts), END)), minlength=network.n_words)
        network.start_from(torch.from_numpy(counts), len(np.unique(texts.values[rows == RARE])))
        return network

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        """An example is one text. Those of a step are of about one length, so that little of it is padding."""
        pairs = self.split.examples
        texts = rng.permutation(pairs.references.take(self.split.parts[part]).values)
        size = self.step_size(len(texts))
        order = np.lexsort((pairs.tokens.rows.lengths[texts], np.arange(len(texts)) // (size * STEPS_SORTED_TOGETHER)))
        steps = np.array_split(texts[order], -(-len(texts) // size))
        return [steps[n] for n in rng.permutation(len(steps))]

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        pairs = self.split.examples
        kept = self.pieces.rows.positions(pairs.references.offsets.searchsorted(examples, "right") - 1)
        return self.step_of(self.pieces, kept, np.arange(len(examples)), pairs.tokens, examples)

    def loss(self, network: Decoder, step: Step) -> Tensor:
        scored = network(*step)
        return scored.penalty - scored.terms.sum(1)

    def work(self, batch: SourceCases, masks: Masks, n_targets: Ints) -> Floats:
        sizes = np.diff(batch.groups[0].offsets)[masks.cases]
        numbers = self.task.bounds.longest * (sizes + self.network.n_words) + 10 * sizes * self.settings.width
        return np.maximum(1, n_targets) * numbers / NUMBERS_A_PASS

    def run(self, batch: SourceCases, masks: Masks, targets: Targets) -> Scored:
        distinct, texts = np.unique(targets.rows.values, return_inverse=True)
        tokens = Tokens.of(targets.labels[distinct])
        step = self.step_of(batch.pieces, self.kept(batch, masks), targets.rows.owners, tokens, texts)
        return self.network(*to_device(step, self.device))

    def score(self, batch: SourceCases, masks: Masks, targets: Targets) -> Floats:
        return self.run(batch, masks, targets).terms.double().cpu().numpy()

    def write(self, batch: SourceCases, masks: Masks, k: Ints) -> list[list[str]]:
        widths, found = k.clip(self.settings.beam, MAX_WRITTEN), [list[str]() for _ in k]
        for width in np.unique(widths).tolist():
            for some in passes(np.flatnonzero(widths == width), self.work(batch, masks, widths)):
                beams = self.search(batch.pieces, self.kept(batch, masks.take(some)), width)
                for mask, texts in zip(some, beams, strict=True):
                    found[mask] = list(dict.fromkeys(texts))[: k[mask]]
        return found

    def search(self, pieces: Any, kept: Ragged, width: int) -> list[list[str]]:
        search = Search(width, self.settings.length_penalty, *map(self.tensor, self.bounds(pieces, kept)))
        sources, copies = (to_device(own(pieces, kept), self.device) for own in (self.tensors, self.copies))
        spellings = [*[""] * FIRST_WORD, *self.task.words, *self.copyable(pieces)]
        beams = beam_search(self.network, sources, copies, search, stop_if_unwanted)
        return [[joined([spellings[word] for word in text]) for text in texts] for texts in beams]

    def bounds(self, pieces: Any, kept: Ragged) -> tuple[Ints, Ints]:
        """The search's `longest` and `repeats`, for each source."""
        return np.full(len(kept), self.task.bounds.longest), np.tile(self.task.bounds.repeats, (len(kept), 1))

    def most_effects(self, targets: Targets) -> int:
        """Each effect takes a pass over every text."""
        return WORDS_FOR_EFFECTS // sum(1 + len(tokens_of(text)[0]) for text in targets.labels[targets.rows.values])

    def attention(self, batch: SourceCases, mask: Masks, targets: Targets) -> Iterator[tuple[str, Floats, Floats]]:
        """Each text of one mask, with the attention for each of its words and for its end."""
        scored = self.run(batch, mask, targets)
        weights, inner = (own.float().cpu().numpy() for own in (scored.weights, scored.inner))
        return zip(targets.labels[targets.rows.values], weights, inner, strict=True)

    def evidence(self, batch: SourceCases, mask: Masks, targets: Targets) -> list[list[Node]]:
        kept, trees = self.kept(batch, mask).values, []
        for text, *attention in self.attention(batch, mask, targets):
            weights, inner = (own[: len(tokens_of(text)[0]) or 1].mean(0).clip(max=1) for own in attention)
            trees.append(self.nodes(batch, kept, weights, inner, is_whole=True))
        return trees

    def tokens(self, batch: SourceCases, mask: Masks, targets: Targets) -> list[list[TokenEvidence]]:
        kept = self.kept(batch, mask).values
        return [
            [
                TokenEvidence(span, self.nodes(batch, kept, weights[n], inner[n], is_whole=False))
                for n, span in enumerate(tokens_of(text)[1])
            ]
            for text, weights, inner in self.attention(batch, mask, targets)
        ]

    def telling(self, text: str, tokens: list[TokenEvidence]) -> list[list[Node]]:
        """The evidence of the text's least common words, which say the most."""
        words = {spelt(text[slice(*span)]): evidence for span, evidence in tokens[::-1] if evidence}
        rows = {word: self.task.words.row(word) for word in filter(words_of, words)}
        return [words[word] for word in sorted(rows, key=rows.__getitem__, reverse=True)[:TELLING_WORDS]]
