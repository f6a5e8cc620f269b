"""CAN as a questions model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch

from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.models.can import Answered, Can, CanShape, Stories
from heedful.ragged import Floats, Ints, Objects, Ragged
from heedful.ranking import best_first, leading
from heedful.tasks.model import to_device
from heedful.tasks.questions.answerer import Answerer
from heedful.tasks.questions.settings import QuestionSettings
from heedful.tasks.questions.subjects import Story
from heedful.tasks.questions.task import QuestionTask
from heedful.tasks.sentences.model import Encoded, Masked, SentenceModel
from heedful.tasks.sentences.settings import PAPERS
from heedful.tasks.settings import with_default

ROLES = {"/question": 0, "/feedback": 1}
STORY = len(ROLES)
SENTENCES_WITH_WORDS, WORDS_A_SENTENCE = 5, 4
WORDS_A_PASS, SENTENCES_A_PASS = 1_000_000, 50_000


class CanSettings(CanShape, QuestionSettings):
    SUBJECT = Story()
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "context": "gru", "reading": "gru", "steps": 2}

    linear_term: bool = with_default(CanShape, "linear_term", False)
    dropout: float = with_default(CanShape, "dropout", 0.1)


def roles_of(fields: Objects) -> Ints:
    return np.array([ROLES.get(field.pointer, STORY) for field in fields], dtype=np.int64)


def stories_of(documents: Ragged, roles: Ints, words: Ragged, learnt: Ints) -> Stories:
    """`documents` are rows of `roles`, and of `words`, which are rows of `learnt`. A sentence with no words is none."""
    documents = documents.where(words.lengths[documents.values] > 0)
    own = roles[documents.values]
    story, asked = documents.where(own == STORY), np.full((len(documents), STORY), -1)
    asked[documents.owners[own != STORY], own[own != STORY]] = documents.values[own != STORY]
    sentences, spelt = story.grid(), words.take(documents.values)
    own[own == STORY] += story.places
    slots = documents.owners * (STORY + sentences.shape[1]) + own
    keys = pd.factorize(documents.owners[spelt.owners] * len(learnt) + spelt.values)[0]
    return Stories(*map(torch.from_numpy, (asked, sentences, slots[spelt.owners], keys, learnt[spelt.values])))


class CanModel(Answerer[Can, Encoded], SentenceModel[QuestionTask, Can]):
    SETTINGS, SAMPLE_FOLDER = CanSettings, "stories"
    SMOOTHING = 0.02

    def build(self) -> Can:
        return Can(*self.sizes)

    def fit_encoders(self) -> None:
        super().fit_encoders()
        self.roles = roles_of(self.corpus.fields)

    def tensors(self, examples: Ints, documents: Ragged) -> Stories:
        rows = self.corpus.documents.take(examples).values
        return stories_of(documents, self.roles[rows], self.corpus.sentences.take(rows), self.looked.learnt)

    def stories(self, batch: Encoded, masked: Masked) -> Stories:
        corpus = batch.cases.corpus
        words, roles = masked.words.mapped(corpus.sentences.values), roles_of(corpus.fields[masked.sources])
        return stories_of(masked.documents, roles, words, batch.cases.looked.learnt)

    def answered(self, batch: Encoded, masks: Masks) -> Answered:
        masked = self.under(batch, masks)
        return self.network.answer(masked.sentences, to_device(self.stories(batch, masked), self.device))

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        corpus = batch.cases.corpus
        return (corpus.lengths / WORDS_A_PASS + (1 + corpus.documents.lengths) / SENTENCES_A_PASS)[masks.cases]

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        cases, masked = batch.cases, self.under(batch, mask)
        stories = self.stories(batch, masked)
        rows, reply = (own[own >= 0].numpy() for own in (stories.sentences[0], stories.asked[0, 1:]))
        answered = self.network.answer(masked.sentences, to_device(stories, self.device))
        attention = answered.attention[0, : len(rows)].cpu().numpy()
        sentences = self.sentence_nodes(cases, masked.sources[rows])
        for sentence, weight in zip(sentences, attention.tolist(), strict=True):
            sentence["attention"] = weight
        words = masked.words.take(rows[leaders := best_first(attention, SENTENCES_WITH_WORDS)])
        weights = self.states_of(cases, words)[0]
        for place, start, end in zip(leaders, words.offsets, words.offsets[1:], strict=False):
            chosen = start + leading(weights[start:end], WORDS_A_SENTENCE)
            parts = self.word_nodes(cases, words.values[chosen], weights[chosen])
            sentences[place]["parts"] = [part for part in parts if part["input"] != sentences[place]["input"]]
        return [sentences + self.sentence_nodes(cases, masked.sources[reply], "feedback")] * len(targets.rows.values)


MODEL = CanModel
