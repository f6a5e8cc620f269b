"""Texts for pictures."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd

from heedful.explain.inputs import InputGroup, Inputs
from heedful.explain.predictor import AnyPredictor
from heedful.features.images import REGIONS, Unreadable
from heedful.ragged import Floats, Objects, Ragged
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import Table
from heedful.tasks.pictures.files import Source, digests_of, example_picture, picture_in, source_of, values_in
from heedful.tasks.pictures.regions import region_pointers
from heedful.tasks.texts.formats.coco import read_coco
from heedful.tasks.texts.pairs import ID, pairs_table
from heedful.tasks.texts.request import TextsRequest
from heedful.tasks.texts.settings import GeneratorSettings
from heedful.tasks.texts.task import TextsTask


class SeesPictures(Protocol):
    def mean_features(self, sources: pd.DataFrame) -> Floats:
        """By its frozen image model."""


class PictureTask(TextsTask):
    COLUMN = FIELD = "image"
    PEOPLE = "pictures"

    @staticmethod
    def layout(settings: GeneratorSettings) -> Layout:
        return Layout([settings.with_split_column(pairs_table("image", ID))], {"coco": read_coco})

    @classmethod
    def sources_in(cls, table: Table, dataset: Dataset, settings: GeneratorSettings) -> tuple[Table, Objects]:
        table = dataset.summary.drop_incomplete(table, "pairs", "image")
        return table, values_in(table, "image", partial(file_of, folder=dataset.folder))

    @staticmethod
    def identities(values: pd.Series) -> pd.Series:
        return digests_of(values)

    def value_of(self, cell: str) -> Source:
        return file_of(cell, self.folder)

    def given(self, request: TextsRequest) -> Source:
        return picture_in(request.image)

    def use(self, given: list[Any], inputs: Inputs) -> tuple[list[Any], tuple[InputGroup, ...]]:
        """The model turns the pictures into regions, which is too much work for counting inputs."""
        counts = np.array([REGIONS * (own is not None) for own in given], dtype=np.int64)
        return given, (inputs.use(region_pointers(Ragged.from_ranges(0 * counts, counts))),)

    def vectors(self, predictor: AnyPredictor, sources: pd.DataFrame) -> Floats:
        from sklearn.preprocessing import normalize

        features = cast(SeesPictures, predictor.scorer).mean_features(sources)
        return normalize(features - features.mean(0))

    def example(self) -> dict[str, Any]:
        return {"image": example_picture()}


def file_of(cell: str, folder: Path) -> Source:
    if isinstance(source := source_of(cell, folder), Path) and source.is_dir():
        raise Unreadable(f"{cell[:200]} is a folder")
    return source
