"""CRSum as a summaries model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from heedful.explain.cases import Choices, Outputs, Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.models.crsum import REACH, Crsum, CrsumShape, Neighbourhoods, Worths
from heedful.models.sentence_encoder import Words
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.ranking import leading
from heedful.tasks.model import to_device
from heedful.tasks.sentences.model import Encoded, Masked, SentenceModel
from heedful.tasks.sentences.settings import PAPERS, TextSettings
from heedful.tasks.summaries.choice import without_repeats
from heedful.tasks.summaries.task import SummaryTask

STEPS = np.array([step for step in range(-REACH, REACH + 1) if step])
LEADING_WORDS = 8
SENTENCES_A_PASS, TARGETS_A_PASS = 1_000_000, 10_000


class CrsumSettings(CrsumShape, TextSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "surface_features": False}

    batch_size: int = TextSettings.with_default("batch_size", 16)


class Step(NamedTuple):
    words: Words
    around: Neighbourhoods
    worths: Tensor  # [sentences], standardised
    owners: Tensor
    counts: Tensor  # [documents]


class CrsumModel(SentenceModel[SummaryTask, Crsum]):
    TASK, SETTINGS = SummaryTask, CrsumSettings
    GRADED_KINDS = ("sentence",)

    def build(self) -> Crsum:
        return Crsum(self.settings, len(self.encoder.learnt), self.encoder.source_widths)

    def neighbourhoods(self, documents: Ragged, places: Ints, words: Ragged, wholes: Ints) -> Neighbourhoods:
        """For the sentences at these places of `documents.values`. `words` has each sentence's rows of `wholes`."""
        owners = documents.offsets.searchsorted(places, "right") - 1
        first, end = documents.offsets[owners], documents.offsets[owners + 1]
        around = places[:, None] + STEPS
        is_there = (around >= first[:, None]) & (around < end[:, None])
        rows, neighbours = documents.values[places], np.where(is_there, documents.values[around * is_there], -1)
        pairs, back = np.unique((rows[:, None] * len(words) + neighbours)[is_there], return_inverse=True)
        vectors, overlaps = self.task.vectors_of(words, wholes), np.zeros(around.shape, dtype=np.float32)
        overlaps[is_there] = vectors[pairs // len(words)].multiply(vectors[pairs % len(words)]).sum(1)[back]
        lengths = words.lengths[rows].astype(np.float32)
        return Neighbourhoods(
            *map(torch.from_numpy, (rows, neighbours, overlaps, places - first, end - 1 - places, lengths))
        )

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        (words, documents), rows = self.words_of_examples(examples), self.corpus.documents.take(examples).values
        around = self.neighbourhoods(
            documents, documents.values, self.corpus.sentences.take(rows), self.looked.spelt.wholes
        )
        worths = ((self.split.examples.worths[rows] - self.task.mean) / self.task.spread).astype(np.float32)
        return Step(words, around, *map(torch.from_numpy, (worths, documents.owners, documents.lengths)))

    def loss(self, network: Crsum, step: Step) -> Tensor:
        errors = (network(step.words, step.around) - step.worths).square()
        return errors.new_zeros(len(step.counts)).index_add_(0, step.owners, errors) / step.counts

    def worths(self, batch: Encoded, masked: Masked, targets: Targets) -> tuple[Worths, Ints]:
        """Also each target's place among the masks' sentences."""
        documents, corpus = masked.documents, batch.cases.corpus
        places = documents.mapped(masked.sources).find(targets.rows.owners, targets.rows.values)
        words = masked.words.mapped(corpus.sentences.values)
        around = self.neighbourhoods(documents, places, words, batch.cases.looked.spelt.wholes)
        return self.network.worths(masked.sentences, to_device(around, self.device)), places

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        scores = self.worths(batch, self.under(batch, masks), targets)[0].scores
        return self.task.mean + self.task.spread * scores.cpu().numpy()

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        return batch.cases.corpus.documents.lengths[masks.cases] / SENTENCES_A_PASS + n_targets / TARGETS_A_PASS

    def decode(self, batch: Encoded, masks: Masks, choices: Choices) -> Outputs:
        """Among the sentences that are left. Candidates that a request names are ranked as they are."""
        kept, cases = masks.kept(batch.cases.sentence_inputs), batch.cases
        is_asked = choices.is_open[kept.owners] | choices.candidates.rows.holds(kept.owners, kept.values)
        offered = kept.where(is_asked & ~choices.excluded.holds(kept.owners, kept.values))
        every = replace(choices, candidates=choices.candidates.with_rows(offered), is_open=np.zeros(len(masks), bool))
        targets, scores = super().decode(
            batch, masks, replace(every, k=np.where(choices.is_open, offered.lengths, choices.k))
        )
        ranked, vectors = targets.rows, self.task.vectors_of(cases.given.corpus.sentences, cases.looked.spelt.wholes)
        places = [
            start + (without_repeats(ranked[n], vectors, k) if is_open else np.arange(len(ranked[n])))
            for n, (start, k, is_open) in enumerate(zip(ranked.offsets, choices.k, choices.is_open, strict=False))
        ]
        chosen = np.concatenate([ranked.values[:0], *places])
        return Outputs(
            targets.with_rows(Ragged(ranked.values[chosen], offsets_of(list(map(len, places))))), scores[chosen]
        )

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        """A sentence beyond the attention's reach still bears on the others' places."""
        cases, masked = batch.cases, self.under(batch, mask)
        rows, (worths, places) = masked.documents.values, self.worths(batch, masked, targets)
        sentences, words = self.sentence_nodes(cases, masked.sources[rows]), masked.words.take(rows[places])
        weights, trees = self.states_of(cases, words)[0], []
        for number, (place, own) in enumerate(zip(places.tolist(), worths.attention.tolist(), strict=True)):
            attention, (start, end) = (
                dict(zip((place + STEPS).tolist(), own, strict=True)),
                words.offsets[number : number + 2],
            )
            chosen = start + leading(weights[start:end], LEADING_WORDS)
            own_words = self.word_nodes(cases, words.values[chosen], weights[chosen])
            trees.append(
                [other | {"attention": attention.get(n, 0.0)} for n, other in enumerate(sentences) if n != place]
                + [word for word in own_words if word["input"] != sentences[place]["input"]]
            )
        return trees


MODEL = CrsumModel
