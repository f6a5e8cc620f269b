"""DADM as a documents model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from heedful.explain.cases import Targets
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.scorer import Attended
from heedful.models.dadm import Articles, Dadm, DadmShape, Predictors, with_maxima
from heedful.models.sentence_encoder import Sentences, Words
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.ranking import leading
from heedful.tasks.documents.classifier import Classifier
from heedful.tasks.documents.fields import DAYS, Fields
from heedful.tasks.documents.settings import DocumentSettings
from heedful.tasks.model import to_device
from heedful.tasks.sentences.model import Encoded
from heedful.tasks.sentences.settings import PAPERS, Way

LEADING_WORDS = 20
SENTENCES_A_PASS, SCORES_A_PASS = 200_000, 2_000_000


class DadmSettings(DadmShape, DocumentSettings):
    READS_FIELDS: ClassVar[bool] = True
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "plain_terms": False}

    split: Way = Field("time", description=DocumentSettings.model_fields["split"].description)

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        return super().unusable_in_training(facts) | {"category": facts["uncategorised"]}


def article_tensors(documents: Ragged, fields: Fields) -> Articles:
    return Articles(*map(torch.from_numpy, (documents.values, documents.offsets, *fields)))


class DadmModel(Classifier[Dadm]):
    SETTINGS = DadmSettings

    def build(self) -> Dadm:
        return Dadm(*self.sizes, n_categories=len(self.task.categories or ()))  # type: ignore[misc]

    def fit_encoders(self) -> None:
        super().fit_encoders()
        self.fields = self.task.fields_of(self.split.examples)

    def tensors(self, examples: Ints, documents: Ragged) -> Articles:
        return article_tensors(documents, self.fields.take(examples))

    def pooled(self, words: Words) -> Sentences:
        return with_maxima(self.network.encoder(words), words)

    def fields_under(self, batch: Encoded, masks: Masks) -> Fields:
        fields, *groups = batch.cases.given.fields
        has_category, has_time = (masks.kept(group).lengths > 0 for group in groups)
        columns = zip(fields.take(masks.cases), (has_category, has_time, has_time), strict=True)
        return Fields(*(np.where(is_kept, own, -1) for own, is_kept in columns))

    def predictors(self, batch: Encoded, masks: Masks) -> Predictors:
        masked = self.under(batch, masks)
        articles = article_tensors(masked.documents, self.fields_under(batch, masks))
        return self.network.predictors(masked.sentences, to_device(articles, self.device))

    def logits(self, batch: Encoded, masks: Masks, labels: Tensor | slice) -> Tensor:
        return self.predictors(batch, masks).mixed()[:, labels]

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        return (
            batch.cases.corpus.documents.lengths[masks.cases] / SENTENCES_A_PASS + len(self.task.labels) / SCORES_A_PASS
        )

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        cases, masked, fields = batch.cases, self.under(batch, mask), self.fields_under(batch, mask)
        attention = self.predictors(batch, mask).attention[0].tolist()
        shared = [node("day", name=day, attention=weight) for day, weight in zip(DAYS, attention, strict=True)]
        if self.task.categories and (row := fields.categories[0]) >= 0:
            name = f"category: {self.task.categories[row]}"
            shared.append(node("category", input="/category", id=name, name=name))
        if fields.days[0] >= 0:
            shared.append(node("time", input="/time", id=f"on a {DAYS[fields.days[0]]}", name=fields.time_in_words(0)))
        words = masked.words.take(masked.documents.values)
        weights, states, linear = self.states_of(cases, words)
        masses = masked.sentences.mass[self.tensor(masked.documents.values)].cpu().numpy()[words.owners]
        padded = torch.nn.functional.pad(states, (0, states.shape[1]))
        terms = self.network.labels(padded, linear, self.tensor(targets.rows.values)).abs().T.cpu().numpy()
        return [
            self.word_nodes(cases, words.values[leading(sizes, LEADING_WORDS)]) + shared
            for sizes in terms * weights * masses
        ]

    def attended(self, batch: Encoded, inputs: Inputs, mask: Masks, target: Targets) -> Attended:
        """The days. The others share a removed one's weight."""
        logits, attention = self.predictors(batch, mask)

        def score(keep: Bools) -> Floats:
            weights = self.tensor(keep) * attention.clamp(min=1e-30)
            mixed = Predictors(logits, weights / weights.sum(1, keepdim=True)).mixed()
            return self.probabilities(mixed)[:, target.rows.values[0]]

        return Attended("day", attention[0].cpu().numpy(), score)


MODEL = DadmModel
