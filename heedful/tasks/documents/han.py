"""HAN as a documents model."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.models.han import Documents, Han, HanShape, Pooled, place_codes
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.ranking import best_first, leading
from heedful.tasks.documents.classifier import Classifier
from heedful.tasks.documents.settings import DocumentSettings
from heedful.tasks.model import to_device
from heedful.tasks.sentences.model import Encoded, Masked
from heedful.tasks.sentences.settings import PAPERS
from heedful.tasks.sentences.topics import leading_sentences

SENTENCES_WITH_WORDS, WORDS_A_SENTENCE = 5, 4
SENTENCES_A_PASS, STATES_A_PASS, SCORES_A_PASS = 1_000_000, 50_000, 16_000_000


class HanSettings(HanShape, DocumentSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "context": "gru", "label_attention": False, "sentence_gru": True}


def document_tensors(documents: Ragged) -> Documents:
    from_start = documents.places
    places = place_codes(*map(torch.from_numpy, (from_start, documents.lengths[documents.owners] - 1 - from_start)))
    return Documents(torch.from_numpy(documents.values), torch.from_numpy(documents.offsets), places)


class HanModel(Classifier[Han]):
    SETTINGS = HanSettings

    def build(self) -> Han:
        return Han(*self.sizes)

    def tensors(self, examples: Ints, documents: Ragged) -> Documents:
        return document_tensors(documents)

    def pool(self, masked: Masked, labels: Tensor | slice) -> Pooled:
        return self.network.pool(masked.sentences, to_device(document_tensors(masked.documents), self.device), labels)

    def logits(self, batch: Encoded, masks: Masks, labels: Tensor | slice) -> Tensor:
        return self.pool(self.under(batch, masks), labels).logits

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        """Masks of one document share its sentences' scores, unless a GRU reads them."""
        lengths, n_labels = batch.cases.corpus.documents.lengths[masks.cases], len(self.task.labels)
        is_shared = not self.settings.sentence_gru and not np.ptp(masks.cases)
        of_sentences = lengths / SENTENCES_A_PASS if is_shared else lengths / STATES_A_PASS
        return of_sentences + n_labels * (1 + lengths * (not is_shared)) / SCORES_A_PASS

    def own_topics(self, evidence: list[Node]) -> Iterable[tuple[Topic, float]]:
        return leading_sentences(evidence, self.settings.not_in_reasons)

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        cases, masked = batch.cases, self.under(batch, mask)
        rows, labels = masked.documents.values, self.tensor(targets.rows.values)
        if not len(rows):
            return [[] for _ in labels]
        sentences = self.sentence_nodes(cases, masked.sources[rows])
        attention = self.pool(masked, labels).attention().T.cpu().numpy()
        leaders = [best_first(own, SENTENCES_WITH_WORDS) for own in attention]
        words = masked.words.take(rows[shown := sorted_set(*leaders)])
        weights, states, linear = self.states_of(cases, words)
        sizes = weights * self.network.labels(states, linear, labels).abs().T.cpu().numpy()
        trees = []
        for own, places, own_sizes in zip(attention.tolist(), leaders, sizes, strict=True):
            trees.append([sentence | {"attention": weight} for sentence, weight in zip(sentences, own, strict=True)])
            for place, (start, end) in zip(
                places, words.offsets[shown.searchsorted(places)[:, None] + np.arange(2)], strict=True
            ):
                chosen = start + leading(own_sizes[start:end], WORDS_A_SENTENCE)
                parts = self.word_nodes(cases, words.values[chosen], weights[chosen])
                trees[-1][place]["parts"] = [part for part in parts if part["input"] != sentences[place]["input"]]
        return trees


MODEL = HanModel
