"""Show, attend and tell as a texts model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from PIL import Image

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.explain.scorer import TokenEvidence
from heedful.features.images import PIXELS, REGIONS, Unreadable, decoded_image
from heedful.features.reduction import Projection, principal_axes
from heedful.models.decoder import Decoder
from heedful.models.sat import Regions, Sat, SatShape
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.frozen import unnamed_array
from heedful.tasks.pictures.files import distinct_pictures
from heedful.tasks.pictures.image_model import ImageModel, ImageSettings, load_projection, save_projection
from heedful.tasks.pictures.regions import leading_regions, region_nodes, whole_picture
from heedful.tasks.settings import with_default
from heedful.tasks.texts.generator import Generator
from heedful.tasks.texts.pairs import PAIRS
from heedful.tasks.texts.picture_task import PictureTask
from heedful.tasks.texts.settings import GeneratorSettings
from heedful.tasks.texts.task import SourceCases

REGIONS_FOR_AXES, REGIONS_A_REASON = 50_000, 4
WHOLE_WEIGHT = 0.01  # as a reason, since it holds the others
LEAST_SHARE = 0.3  # of the leading region's attention, for another to join it in a reason


class SatSettings(SatShape, ImageSettings, GeneratorSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {"places": False, "penalty": 1.0, "source_dropout": 0.0}

    cell: Literal["gru", "lstm"] = with_default(SatShape, "cell", "lstm")


class Pictures(NamedTuple):
    features: Floats  # [pictures x REGIONS, ...]
    rows: Ragged  # each source's. Sources that are one picture share them

    @classmethod
    def of(cls, features: Floats, pictures: Ints) -> Pictures:
        """Where a source's picture is -1, it has no regions."""
        return cls(features, Ragged.from_ranges(REGIONS * pictures.clip(min=0), REGIONS * (pictures + 1)))


class SatModel(Generator[PictureTask]):
    TASK, SETTINGS, SAMPLE_FOLDER = PictureTask, SatSettings, "pictures"
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {
        "image_model": PIXELS,
        "width": 48,
        "epochs": 12,
        "learning_rate": 0.01,
    }

    image_model: ImageModel
    projection: Projection

    def regions_of(self, picture: Image.Image | None = None) -> Floats:
        stop_if_unwanted()
        return self.image_model(picture or Image.new("RGB", (1, 1))).regions

    def read_tables(self, dataset: Dataset) -> None:
        frame, self.image_model = self.split.examples.frame, ImageModel.named(self.settings.image_model)
        self.image_model.to(dataset.device)
        pictures, contents = pd.factorize(frame["copy"])
        dataset.file_digests |= self.image_model.digests_with(contents)
        features = unnamed_array(len(contents), *(blank := self.regions_of()).shape)
        for row, picture in enumerate(distinct_pictures(decoded_image, frame, dataset.tables[PAIRS].origin, "image")):
            features[row] = blank if dataset.is_only_checked else self.regions_of(picture)
        self.pieces = Pictures.of(features.reshape(-1, blank.shape[1]), pictures)
        frame["mean_features"] = list(features.mean(1, dtype=np.float32)[pictures])

    def mean_features(self, sources: pd.DataFrame) -> Floats:
        """Training leaves them with its examples, so that its baselines need not encode every picture again."""
        if "mean_features" in sources:
            return np.stack(sources["mean_features"])
        pictures = distinct_pictures(decoded_image, sources, PAIRS, "image")
        means = np.stack([self.regions_of(own).mean(0, dtype=np.float32) for own in pictures])
        return means[pd.factorize(sources["copy"])[0]]

    def fit_encoders(self) -> None:
        rows = sorted_set(self.pieces.rows.take(self.split.examples.trained_on).values)
        sample = self.pieces.features[rows[:: 1 + len(rows) // REGIONS_FOR_AXES]].astype(np.float32)
        self.projection = principal_axes(sample, sample.shape[1])

    def save(self, contents: Contents, network: Decoder) -> None:
        self.image_model.save(contents)
        save_projection(contents, self.projection)

    def load(self, contents: Contents) -> None:
        self.image_model = ImageModel.load(contents)
        self.projection = load_projection(contents)

    def with_weights(self, weights: Any) -> Self:
        self.image_model.to(self.device)
        return super().with_weights(weights)

    def build(self) -> Decoder:
        return Decoder(Sat(self.settings, REGIONS, self.projection.axes.shape[1]), len(self.task.words))

    def encode(self, cases: SourceCases) -> SourceCases:
        blank = np.zeros((REGIONS, len(self.projection.mean)), dtype=np.float16)
        features, places = [blank], {None: -1}
        for case, given in enumerate(cases.pieces):
            try:
                if given not in places:
                    features.append(self.regions_of(decoded_image(given)))
                    places[given] = len(features) - 1
            except Unreadable as error:
                cases.inputs.refusals[case] = RequestError("/image", f"The image cannot be read: {error}.")
        pictures = np.array([places.get(given, 0) for given in cases.pieces], dtype=np.int64)
        return replace(cases, pieces=Pictures.of(np.concatenate(features), pictures))

    def tensors(self, pieces: Pictures, kept: Ragged) -> Regions:
        rows, is_shown = pieces.rows.values[kept.values], np.zeros((len(kept), REGIONS), dtype=bool)
        features = np.zeros((*is_shown.shape, self.projection.axes.shape[1]), dtype=np.float32)
        is_shown[kept.owners, rows % REGIONS] = True
        features[is_shown] = self.projection(pieces.features[rows])
        return Regions(torch.from_numpy(features), torch.from_numpy(is_shown))

    def nodes(self, batch: SourceCases, kept: Ints, weights: Floats, inner: Floats, is_whole: bool) -> list[Node]:
        regions = batch.pieces.rows.values[kept] % REGIONS
        return region_nodes(regions[weights[regions] > 0], weights)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        if evidence and "image" not in self.settings.not_in_reasons:
            yield whole_picture([WHOLE_WEIGHT] * len(labels))

    def token_topics(self, text: str, tokens: list[TokenEvidence]) -> Iterator[tuple[Topic, float]]:
        for regions in self.telling(text, tokens) if "image" not in self.settings.not_in_reasons else ():
            least = LEAST_SHARE * max(own["attention"] for own in regions)
            yield leading_regions([own for own in regions if own["attention"] >= least], REGIONS_A_REASON), 1.0


MODEL = SatModel
