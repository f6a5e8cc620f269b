"""Hierarchical co-attention as a questions model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image

from heedful.explain.cases import Targets
from heedful.explain.inputs import InputGroup, Inputs
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.features.images import REGIONS, decoded_image
from heedful.models.coattention import Answered, Coattention, CoattentionShape, Pictured
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import leading
from heedful.tasks.model import to_device
from heedful.tasks.pictures.image_model import Seen
from heedful.tasks.pictures.regions import leading_regions, region_nodes, region_pointers, whole_picture
from heedful.tasks.questions.subjects import Picture
from heedful.tasks.questions.viewer import Viewed, Viewer, ViewerSettings, Views
from heedful.tasks.sentences.settings import PAPERS

LEADING_WORDS, TOGETHER = 20, (1, 2, 4)
WHOLE_WEIGHT = 0.25  # as a reason, since removing more moves any score


class CoattentionSettings(CoattentionShape, ViewerSettings):
    SUBJECT = Picture()
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "context": "none", "products": False}


class CoattentionModel(Viewer[Coattention]):
    SETTINGS, SAMPLE_FOLDER = CoattentionSettings, "pictures"
    GRADED_KINDS = ("region",)
    most_views = REGIONS

    def build(self) -> Coattention:
        return Coattention(*self.sizes, (REGIONS, self.projection.axes.shape[1]))

    def pictures_of(self, given: Any) -> list[Image.Image]:
        return [decoded_image(given)]

    def views_of(self, seen: Sequence[Seen]) -> Views:
        ((regions, *detected),) = seen
        return Views(regions, *(np.tile(own, (REGIONS, 1)) for own in detected))

    def use(self, inputs: Inputs, views: Views, rows: Ragged) -> tuple[InputGroup, ...]:
        return (inputs.use(region_pointers(rows)),)

    def tensors(self, examples: Ints, documents: Ragged) -> Pictured:
        words = self.corpus.sentences.take(self.corpus.documents.offsets[examples])
        regions = self.projection(self.views.features[self.rows.take(self.subjects[examples]).grid()])
        return pictured(words, regions, np.ones(regions.shape[:2], dtype=bool))

    def answered(self, batch: Viewed, masks: Masks) -> Answered:
        words, kept = self.question_words(batch.cases, masks), masks.kept(batch.inputs[0])
        regions = np.zeros((len(masks), REGIONS, batch.views.features.shape[1]), dtype=np.float32)
        is_shown, places = np.zeros(regions.shape[:2], dtype=bool), (kept.owners, batch.rows.places[kept.values])
        regions[places], is_shown[places] = batch.views.features[batch.rows.values[kept.values]], True
        tensors = to_device(pictured(words, regions, is_shown), self.device)
        return self.network.answer(self.words_at(batch.cases, words), tensors)

    def evidence(self, batch: Viewed, mask: Masks, targets: Targets) -> list[list[Node]]:
        answered, words = self.answered(batch, mask), self.question_words(batch.cases, mask).values
        kept = batch.rows.places[mask.kept(batch.inputs[0]).values]
        on_regions, on_words = answered.on_regions[0].cpu().numpy(), answered.on_words[0, : len(words)].cpu().numpy()
        regions = region_nodes(kept, on_regions)
        chosen = leading(on_words, LEADING_WORDS)
        return [regions + self.word_nodes(batch.cases, words[chosen], on_words[chosen])] * len(targets.rows.values)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        """A reason takes the leading region, the leading few, or the whole picture."""
        yield from super().topics([own for own in evidence if own["kind"] == "word"], labels)
        regions = [own for own in evidence if own["kind"] == "region"]
        if regions and "image" not in self.settings.not_in_reasons:
            yield from (leading_regions(regions, count) for count in TOGETHER)
            yield whole_picture([WHOLE_WEIGHT] * len(labels))


def pictured(words: Ragged, regions: Floats, is_shown: np.ndarray) -> Pictured:
    places = Ragged(np.arange(len(words.values)), words.offsets).grid()
    return Pictured(*map(torch.from_numpy, (places, regions, is_shown)))


MODEL = CoattentionModel
