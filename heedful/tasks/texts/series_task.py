"""Texts for series."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import RequestError, UserError
from heedful.explain.inputs import InputGroup, Inputs, Pointers, Spans, flattened
from heedful.explain.messages import RawRequest
from heedful.explain.predictor import AnyPredictor
from heedful.explain.schema import Schema, object_of
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Objects, objects
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.numbers import numbers_of
from heedful.tables.table import Table, TableSpec
from heedful.tasks.rows import UNTIMED, Rows, refusal
from heedful.tasks.task import Split
from heedful.tasks.texts.channels import Channels, Windows
from heedful.tasks.texts.formats.las import read_las
from heedful.tasks.texts.pairs import Pairs, pairs_table
from heedful.tasks.texts.request import MAX_CHANNELS, MAX_VALUES, TextsRequest
from heedful.tasks.texts.series import SERIES, TOO_LARGE, Series, series_in
from heedful.tasks.texts.settings import GeneratorSettings, SeriesSettings
from heedful.tasks.texts.task import TextsTask

POINTS = 12  # of a channel, for the baselines
EXAMPLE, EXAMPLE_CHANNELS = (-0.5, -0.5, -0.4, -0.5, 0, 0.5, 1, 1), 3


@dataclass(frozen=True)
class SeriesTask(TextsTask):
    COLUMN = PERSON = "series_id"
    FIELD = PEOPLE = "series"

    settings: SeriesSettings
    channels: Channels = field(default_factory=lambda: Channels(Vocabulary([]), np.zeros(0), np.zeros(0)))

    @staticmethod
    def layout(settings: GeneratorSettings) -> Layout:
        return Layout([SERIES, settings.with_split_column(pairs_table("series_id"))], {"las": read_las})

    @classmethod
    def scoring_table(cls, settings: GeneratorSettings) -> TableSpec:
        return SERIES

    @classmethod
    def sources_in(cls, table: Table, dataset: Dataset, settings: GeneratorSettings) -> tuple[Table, Objects]:
        summary = dataset.summary
        rows = summary.drop_incomplete(dataset.tables[SERIES.name], "series", "series_id", "name")
        rows, times = summary.timed(rows, "series", settings.dates)
        values, is_given = np.full(len(rows), np.nan), (rows["value"] != "").to_numpy()
        values[is_given] = rows.where(is_given).numbers("value")
        series = dict(series_in(rows, times.values, values))
        too_large = [id_ for id_, own in series.items() if own is None]
        rows.refuse(rows["series_id"].isin(too_large), "series_id", f"is too large. {TOO_LARGE}")
        if not (has_values := table["series_id"].isin(series)).any():
            raise UserError(f"No series_id in {table.origin} is that of a series with values in {rows.origin}.")
        table = summary.drop(table, ~has_values, "pairs rows whose series has no values")
        summary.leave_out("series that have no text", len(series) - table["series_id"].nunique())
        return table, objects(map(series.get, table["series_id"]))

    @staticmethod
    def identities(values: pd.Series) -> pd.Series:
        def digest(series: Series) -> str:
            return hashlib.sha256(b"".join(name.encode() + own.tobytes() for name, own in series.items())).hexdigest()

        return values.map(digest)

    @classmethod
    def fit(cls, dataset: Dataset, settings: GeneratorSettings, seed: int) -> tuple[Self, Split[Pairs]]:
        task, split = super().fit(dataset, settings, seed)
        if not len(task.channels.names):
            raise UserError(
                f"No channel is in the series of {MIN_PATIENTS} training groups. Is `name` the right column?"
            )
        dataset.summary.count("channels", len(task.channels.names))
        n_names = len({name for series in split.examples.frame["value"] for name in series})
        dataset.summary.leave_out("channels that too few groups have", n_names - len(task.channels.names))
        return task, split

    def learnt_from(self, pairs: Pairs) -> Self:
        rows = pairs.trained_on
        return replace(
            super().learnt_from(pairs), channels=Channels.fit(pairs.frame["value"].iloc[rows], pairs.authors[rows])
        )

    def save(self, contents: Contents, split: Split[Pairs]) -> None:
        super().save(contents, split)
        self.channels.save(contents)

    @classmethod
    def load(cls, contents: Contents, settings: GeneratorSettings) -> Self:
        return replace(super().load(contents, settings), channels=Channels.load(contents))

    def given(self, request: TextsRequest) -> Series:
        if request.series is None:
            raise RequestError("/series", 'This model reads a series. Give `series`, as in {"price": [31, 33, 27]}.')
        if sum(map(len, request.series.values())) > MAX_VALUES:
            raise RequestError("/series", TOO_LARGE)
        series: Series = {name: np.asarray(values, dtype=np.float64) for name, values in request.series.items()}
        if len(set(map(str.casefold, series))) < len(series):
            raise RequestError("/series", "Two channels have the same name, but for its case.")
        is_usable = (self.channels.row(name) >= 0 and not np.isnan(own).all() for name, own in series.items())
        if request.candidates is None and not any(is_usable):
            known = ", ".join(self.channels.names.ids[:MAX_CHANNELS])
            raise RequestError("/series", f"No channel with values is one that this model knows: {known}.")
        return series

    def use(self, given: list[Any], inputs: Inputs) -> tuple[Windows, tuple[InputGroup, ...]]:
        series = [own or {} for own in given]
        named, rows = flattened([list(own.items()) for own in series])
        names = Pointers.under("/series", rows.owners, objects(name for name, _ in named))
        is_empty = np.array([np.isnan(values).all() for _, values in named], dtype=bool)
        is_unknown = np.array(list(map(self.channels.row, names.steps))) < 0
        channels = names.take(
            inputs.ignore(names, {"not a channel that this model knows": is_unknown, "has no values": is_empty})
        )
        inputs.tally("series", names.cases, channels.cases)
        windows = self.channels.windows(series, self.settings.window)
        owners, (starts, ends) = windows.channels.owners, windows.spans.T
        is_single = windows.are_single[owners]

        def stems(some: Any) -> list[str]:
            columns = zip(channels.written(owners[some]), starts[some], is_single[some], strict=True)
            return [f"{channel}/{start}" if is_one else channel for channel, start, is_one in columns]

        values = Spans(windows.rows.owners, starts, stems, np.where(is_single, -1, ends))
        return windows, (inputs.use(values), inputs.use(channels))

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        table, times = rows.table, rows.times().values
        values = numbers_of(table["value"], rows.styles["value"])
        ids, refusals = table["series_id"], dict[str, RawRequest]()
        faults = {
            "has a value that is not a number.": np.isnan(values) & (table["value"] != ""),
            "has no name.": table["name"] == "",
            UNTIMED: np.isnan(times),
        }
        for problem, is_wrong in faults.items():
            refusals |= {id_: refusal(id_, row, problem) for row, id_ in ids[is_wrong].drop_duplicates().items()}
        is_read = ~ids.isin(refusals).to_numpy()
        series = dict(series_in(table.where(is_read), times[is_read], values[is_read]))
        for row, id_ in ids.drop_duplicates().items():
            if id_ in refusals:
                yield refusals[id_]
            elif id_ not in series:
                yield refusal(id_, row, "is of a series that has no values.")
            elif series[id_] is None:
                yield refusal(id_, row, f"is of too large a series. {TOO_LARGE}")
            else:
                yield self.request_for(series[id_], id=id_)

    def vectors(self, predictor: AnyPredictor, sources: pd.DataFrame) -> Floats:
        """Each channel's course about its own mean, at a few evenly spaced places, and then its lowest and highest."""
        windows = self.channels.windows(sources["value"].tolist(), self.settings.window)
        vectors = np.zeros((len(sources), len(self.channels.names), POINTS + 2), dtype=np.float32)
        owners = windows.rows.owners[windows.channels.offsets[:-1]]
        for channel, (owner, name) in enumerate(zip(owners, windows.names, strict=True)):
            places, levels = windows.spans[own := windows.channels[channel], 0], windows.levels[own]
            course = np.interp(np.linspace(0, places[-1], POINTS), places, levels[:, 0])
            vectors[owner, name] = np.append(course, [levels[:, 1].min(), levels[:, 2].max()]) - course.mean()
        return vectors.reshape(len(sources), -1)

    def example(self) -> dict[str, Any]:
        rows = self.channels.centres[:, None] + self.channels.scales[:, None] * EXAMPLE
        channels = zip(self.channels.names, rows[:EXAMPLE_CHANNELS], strict=False)
        return {"series": {name: [float(f"{value:.6g}") for value in row] for name, row in channels}}

    def field_schemas(self) -> dict[str, Schema | None]:
        values = {"type": "array", "items": {"type": ["number", "null"]}}
        return super().field_schemas() | {"series": object_of(dict.fromkeys(self.channels.names, values))}
