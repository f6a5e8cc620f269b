"""The base of the models that look at a picture or a clip through a frozen image model."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from PIL import Image

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.inputs import InputGroup, Inputs
from heedful.explain.masks import Masks
from heedful.features.images import PIXELS, Unreadable
from heedful.features.reduction import Projection, principal_axes
from heedful.features.splits import Part
from heedful.ragged import Floats, Ints, Ragged, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.frozen import unnamed_array
from heedful.tasks.model import N
from heedful.tasks.pictures.files import distinct_pictures
from heedful.tasks.pictures.image_model import (
    DETECTED,
    ImageModel,
    ImageSettings,
    Seen,
    load_projection,
    save_projection,
)
from heedful.tasks.questions.answerer import Answerer
from heedful.tasks.questions.settings import QuestionSettings
from heedful.tasks.questions.table import QUESTIONS
from heedful.tasks.sentences.settings import MINILM
from heedful.tasks.sentences.word_model import KnownCases

MAX_FEATURES, VIEWS_FOR_AXES = 128, 50_000


class ViewerSettings(ImageSettings, QuestionSettings):
    encoder: str | None = QuestionSettings.with_default("encoder", MINILM)


class Views(NamedTuple):
    """What attention chooses between: regions, or frames. Each has some of the image model's attributes."""

    features: Floats
    attributes: Ints
    chances: Floats

    def take(self, rows: Ints) -> Views:
        return Views(self.features[rows], self.attributes[rows], self.chances[rows])


class Viewed(NamedTuple):
    """A batch. Questions about one picture share its views."""

    cases: KnownCases
    views: Views
    rows: Ragged  # each case's
    inputs: tuple[InputGroup, ...]  # the first has one for each of `rows.values`


class Viewer(Answerer[N, Viewed]):
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"image_model": PIXELS, "encoder": None}

    image_model: ImageModel
    projection: Projection

    @abstractmethod
    def pictures_of(self, given: Any) -> list[Image.Image]: ...

    @abstractmethod
    def views_of(self, seen: Sequence[Seen]) -> Views: ...

    @abstractmethod
    def use(self, inputs: Inputs, views: Views, rows: Ragged) -> tuple[InputGroup, ...]: ...

    @property
    @abstractmethod
    def most_views(self) -> int:
        """Of one of a table's subjects."""

    def look_at(self, pictures: list[Image.Image]) -> Views:
        stop_if_unwanted()
        return self.views_of(list(map(self.image_model, pictures)))

    @cached_property
    def blank(self) -> Views:
        return self.look_at([Image.new("RGB", (1, 1))])

    def read_tables(self, dataset: Dataset) -> None:
        super().read_tables(dataset)
        frame, self.image_model = self.split.examples.frame, ImageModel.named(self.settings.image_model)
        self.image_model.to(dataset.device)
        self.subjects, contents = pd.factorize(frame["copy"])
        dataset.file_digests |= self.image_model.digests_with(contents)
        count, lengths, n_views = len(contents) * self.most_views, [], 0
        features = unnamed_array(count, self.blank.features.shape[1])
        self.views = Views(features, np.full((count, DETECTED), -1), np.zeros((count, DETECTED), dtype=np.float32))
        origin = dataset.tables[QUESTIONS].origin
        for pictures in distinct_pictures(self.pictures_of, frame, origin, self.task.subject.COLUMN):
            own = self.blank if self.is_only_checked else self.look_at(pictures)
            for whole, part in zip(self.views, own, strict=True):
                whole[n_views : n_views + len(part)] = part
            lengths.append(len(own.features))
            n_views += lengths[-1]
        self.rows = Ragged(np.arange(n_views), offsets_of(lengths))

    def fit_encoders(self) -> None:
        super().fit_encoders()
        rows = self.rows.take(sorted_set(self.subjects[self.split.parts[Part.TRAINING]])).values
        sample = self.views.features[rows[:: 1 + len(rows) // VIEWS_FOR_AXES]].astype(np.float32)
        self.projection = principal_axes(sample, min(MAX_FEATURES, sample.shape[1]))

    def save(self, contents: Contents, network: N) -> None:
        super().save(contents, network)
        self.image_model.save(contents)
        save_projection(contents, self.projection)

    def load(self, contents: Contents) -> None:
        super().load(contents)
        self.image_model = ImageModel.load(contents)
        self.projection = load_projection(contents)

    def with_weights(self, weights: Any) -> Self:
        self.image_model.to(self.device)
        return super().with_weights(weights)

    def encode(self, cases: KnownCases) -> Viewed:
        subjects, parts, places = cases.given.subjects, [self.blank.take(np.arange(0))], {None: 0}
        for case, given in enumerate(subjects):
            try:
                if given not in places and case not in cases.inputs.refusals:
                    parts.append(self.look_at(self.pictures_of(given)))
                    places[given] = len(parts) - 1
            except Unreadable as error:
                problem = f"The {self.task.subject.COLUMN} cannot be read: {error}."
                cases.inputs.refusals[case] = RequestError(f"/{self.task.subject.FIELDS[0]}", problem)
        features, *others = map(np.concatenate, zip(*parts, strict=True))
        views = Views(self.projection(features), *others)
        every = Ragged(np.arange(len(features)), offsets_of([len(own.features) for own in parts]))
        rows = every.take(np.array([places.get(given, 0) for given in subjects]))
        return Viewed(cases, views, rows, self.use(cases.inputs, views, rows))

    def question_words(self, cases: KnownCases, masks: Masks) -> Ragged:
        """Those that each mask leaves, as positions in the corpus."""
        words = masks.kept(cases.word_inputs)
        return words.where(
            masks.keeps(cases.sentence_inputs, words.owners, cases.corpus.sentences.owners[words.values])
        )
