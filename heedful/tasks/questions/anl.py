"""ANL as a questions model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from pydantic import Field

from heedful.explain.cases import Targets
from heedful.explain.inputs import InputGroup, Inputs, Pointers, Spans
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import Topic
from heedful.features.clips import frames_of
from heedful.features.images import decoded_image
from heedful.models.anl import Anl, AnlShape, Answered, Clips
from heedful.ragged import Ints, Ragged
from heedful.tasks.model import to_device
from heedful.tasks.pictures.image_model import DETECTED, Seen
from heedful.tasks.questions.request import MAX_FRAMES
from heedful.tasks.questions.subjects import Clip
from heedful.tasks.questions.viewer import Viewed, Viewer, ViewerSettings, Views
from heedful.tasks.sentences.settings import PAPERS


class AnlSettings(AnlShape, ViewerSettings):
    SUBJECT = Clip()
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "context": "gru", "attributes": "multiplied", "pools": "states"}

    frames: int = Field(8, ge=1, le=MAX_FRAMES, description="How many evenly spaced frames of a table's clip are read.")


def clips_of(rows: Ragged, views: Views) -> Clips:
    """`views` has one for each of `rows.values`."""
    return Clips(*map(torch.from_numpy, (Ragged(np.arange(len(rows.values)), rows.offsets).grid(), *views)))


class AnlModel(Viewer[Anl]):
    SETTINGS, SAMPLE_FOLDER = AnlSettings, "clips"

    @property
    def most_views(self) -> int:
        return self.settings.frames

    def build(self) -> Anl:
        return Anl(*self.sizes, (len(self.image_model.attributes), self.projection.axes.shape[1]))

    def pictures_of(self, given: Any) -> list[Image.Image]:
        return list(map(decoded_image, given)) if isinstance(given, tuple) else frames_of(given, self.settings.frames)

    def views_of(self, seen: Sequence[Seen]) -> Views:
        """The maximum over regions keeps a small thing, which the mean would lose."""
        regions, attributes, chances = map(np.stack, zip(*seen, strict=True))
        pooled = [regions.mean(1, dtype=np.float32), regions.max(1)]
        return Views(np.concatenate(pooled, 1).astype(np.float16), attributes, chances)

    def use(self, inputs: Inputs, views: Views, rows: Ragged) -> tuple[InputGroup, ...]:
        frames, ranks = np.divmod(np.arange(DETECTED * len(rows.values)), DETECTED)
        places = rows.places[frames]
        attributes = Spans(
            rows.owners[frames], ranks, lambda own: map("/frames/{}#{}".format, places[own], ranks[own]), 0 * ranks - 1
        )
        return inputs.use(Pointers.under("/frames", rows.owners, rows.places)), inputs.use(attributes)

    def tensors(self, examples: Ints, documents: Ragged) -> Clips:
        rows = self.rows.take(self.subjects[examples])
        views = self.views.take(rows.values)
        return clips_of(rows, views._replace(features=self.projection(views.features)))

    def clips(self, batch: Viewed, masks: Masks) -> Clips:
        kept = masks.kept(batch.inputs[0])
        views = batch.views.take(batch.rows.values[kept.values])
        for rank in range(DETECTED):
            views.attributes[~masks.keeps(batch.inputs[1], kept.owners, DETECTED * kept.values + rank), rank] = -1
        return clips_of(kept, views)

    def answered(self, batch: Viewed, masks: Masks) -> Answered:
        words = self.words_at(batch.cases, self.question_words(batch.cases, masks))
        return self.network.answer(words, to_device(self.clips(batch, masks), self.device))

    def evidence(self, batch: Viewed, mask: Masks, targets: Targets) -> list[list[Node]]:
        answered, names, frames = self.answered(batch, mask), self.image_model.attributes, []
        places, detected = batch.rows.places[mask.kept(batch.inputs[0]).values], self.clips(batch, mask).attributes
        columns = (places, detected, answered.on_frames[0], answered.on_attributes[0])
        for place, attributes, attention, weights in zip(*(own.tolist() for own in columns), strict=False):
            parts = [
                node("attribute", input=f"/frames/{place}#{rank}", id=names[row], name=names[row], attention=weight)
                for rank, (row, weight) in enumerate(zip(attributes, weights, strict=True))
                if row >= 0 and any(weights)
            ]
            frames.append(
                node("frame", input=f"/frames/{place}", name=f"Frame {place + 1}", attention=attention, parts=parts)
            )
        return [frames] * len(targets.rows.values)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        for frame in evidence:
            names = [part["name"] for part in frame["parts"] if part["name"] not in self.settings.not_in_reasons]
            yield Topic(
                frame["input"][1:], frame["name"] + f", seen as {' and '.join(names)}" * bool(names), [frame["input"]]
            )


MODEL = AnlModel
