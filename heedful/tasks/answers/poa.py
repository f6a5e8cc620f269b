"""POA as an answers model."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.explain.scorer import passes
from heedful.models.attention import grouped_softmax, grouped_sum
from heedful.models.poa import Pairs, Poa, PoaShape
from heedful.models.sentence_encoder import Words
from heedful.ragged import Floats, Ints, Ragged, objects, sorted_set
from heedful.ranking import leading
from heedful.tasks.answers.task import AnswerTask
from heedful.tasks.model import to_device
from heedful.tasks.sentences.encoder import Looked
from heedful.tasks.sentences.settings import MINILM, PAPERS, ByGroup, TextSettings
from heedful.tasks.sentences.word_model import KnownCases, WordModel
from heedful.tasks.settings import with_default

STEM = 5  # letters
LEADING_WORDS = 10
WORDS_A_PASS = 20_000


class PoaSettings(PoaShape, TextSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "context": "gru", "score": "distance"}

    split: ByGroup = "group"
    batch_size: int = TextSettings.with_default("batch_size", 16)
    encoder: str | None = TextSettings.with_default("encoder", MINILM)
    linear_term: bool = with_default(PoaShape, "linear_term", False)


class Step(NamedTuple):
    words: Words
    pairs: Pairs
    correct: Tensor  # [P]
    owners: Tensor
    counts: Tensor  # [questions]


class Spellings(NamedTuple):
    """Of a corpus's different words."""

    stems: Ints
    idf: Floats


class Ranked(NamedTuple):
    scores: Floats
    words: Ragged  # each pair's, of the answer
    attention: dict[int, Floats]  # by pair


class PoaModel(WordModel[AnswerTask, Poa, KnownCases]):
    TASK, SETTINGS = AnswerTask, PoaSettings
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"encoder": None}
    MATCHES_WORDS = True

    def build(self) -> Poa:
        return Poa(self.settings, len(self.encoder.learnt), self.encoder.source_widths)

    def spellings_of(self, looked: Looked) -> Spellings:
        """A number has no stem."""
        stems = objects(word[:STEM] if word.isalpha() else word for word in looked.spellings)
        return Spellings(pd.factorize(stems)[0], self.task.pieces.idf_of(looked.spelt.wholes))

    def fit_encoders(self) -> None:
        super().fit_encoders()
        self.spellings = self.spellings_of(self.looked)

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        (words, documents), rows = self.words_of_examples(examples), self.corpus.documents.take(examples).values
        own = documents.where(documents.places > 0)
        pairs = pairs_of(self.corpus.sentences.take(rows), self.spellings, documents.offsets[own.owners], own.values)
        correct = self.split.examples.correct[rows[own.values]].astype(np.float32)
        return Step(words, pairs, *map(torch.from_numpy, (correct, own.owners, own.lengths)))

    def loss(self, network: Poa, step: Step) -> Tensor:
        """Each pair's own loss makes the score a probability, and the softmax among a question's trains their order."""
        logits, n = network(step.words, step.pairs).float(), len(step.counts)
        alone = F.binary_cross_entropy_with_logits(logits, step.correct, reduction="none")
        among = -grouped_softmax(logits, step.owners, n).clamp(min=1e-30).log() * step.correct
        n_correct = grouped_sum(step.correct, step.owners, n).clamp(min=1)
        return grouped_sum(alone, step.owners, n) / 2 + grouped_sum(among, step.owners, n) / n_correct

    def ranked(self, cases: KnownCases, masks: Masks, targets: Targets) -> Ranked:
        """A sentence that a mask removes whole is read as one with no words."""
        questions = Ragged.singly(cases.corpus.documents.offsets[masks.cases])
        kept = questions.followed_by(targets.rows)
        left, own = self.left_by(cases, masks, kept, sorted_set(kept.values)), kept.places > 0
        rows = np.where(masks.keeps(cases.sentence_inputs, kept.owners, kept.values), left.documents.values, -1)
        asked, answers = rows[kept.offsets[kept.owners]][own], rows[own]
        spellings, logits, attention = self.spellings_of(cases.looked), np.zeros(len(answers)), dict[int, Floats]()
        sizes = left.words.lengths[asked] + left.words.lengths[answers]
        for some in passes(np.arange(len(answers)), sizes / WORDS_A_PASS):
            sentences, places = np.unique(np.append(asked[some], answers[some]), return_inverse=True)
            words = left.words.take_known(sentences)
            pairs = pairs_of(words.mapped(cases.corpus.sentences.values), spellings, *np.split(places, 2))
            scores = self.network.scores(self.words_at(cases, words), to_device(pairs, self.device))
            logits[some] = scores.logits.cpu().numpy()
            attention |= zip(some.tolist(), scores.attention.cpu().numpy(), strict=True)
        return Ranked(expit(logits), left.words.take_known(answers), attention)

    def score(self, batch: KnownCases, masks: Masks, targets: Targets) -> Floats:
        return self.ranked(batch, masks, targets).scores

    def evidence(self, batch: KnownCases, mask: Masks, targets: Targets) -> list[list[Node]]:
        _, words, attention = self.ranked(batch, mask, targets)
        leaders = [leading(attention[n][:length], LEADING_WORDS) for n, length in enumerate(words.lengths)]
        return [self.word_nodes(batch, words[n][own], attention[n][own]) for n, own in enumerate(leaders)]

    def embed(self, texts: list[str]) -> Floats | None:
        return self.encoder.model.embed(texts) if self.encoder.model else None


def pairs_of(sentences: Ragged, spellings: Spellings, questions: Ints, answers: Ints) -> Pairs:
    """`sentences` are rows of the spellings, and the last two are rows of `sentences`."""
    words, grids = sentences.values, (sentences.positions(own).grid() for own in (questions, answers))
    return Pairs(*map(torch.from_numpy, (questions, *grids, words, spellings.stems[words], spellings.idf[words])))


MODEL = PoaModel
