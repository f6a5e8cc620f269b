"""The log writer as a texts model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch

from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import Topic
from heedful.explain.scorer import TokenEvidence
from heedful.models.decoder import Decoder
from heedful.models.logwriter import Logwriter, LogwriterShape, SourceValues
from heedful.models.recurrent import BothWays
from heedful.ragged import Floats, Ints, Ragged, run_starts, sorted_set
from heedful.ranking import leading
from heedful.tasks.texts.channels import LEVELS, Windows
from heedful.tasks.texts.generator import Generator
from heedful.tasks.texts.series_task import SeriesTask
from heedful.tasks.texts.settings import SeriesSettings
from heedful.tasks.texts.task import SourceCases

SHAPES = 12
LISTED_VALUES, VALUES_A_REASON = 16, 3
CHANNEL_WEIGHT = 0.25  # as a reason, since removing more moves any score


class LogwriterSettings(LogwriterShape, SeriesSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {"shapes": False, "source_dropout": 0.0, "cell": "lstm"}

    patience: int = SeriesSettings.with_default("patience", 5)


def by_channel(windows: Windows, kept: Ragged) -> tuple[Ragged, Ints]:
    """The kept windows of each channel that has any, and the row of `kept` that each of those channels is in."""
    channels = windows.channels.offsets.searchsorted(kept.values, "right") - 1
    firsts = sorted_set(run_starts(kept.owners, channels))
    return Ragged(kept.values, np.append(firsts, len(kept.values))), kept.owners[firsts]


def shapes_of(windows: Windows, runs: Ragged, series: Ints, channels: Ints) -> Floats:
    """[N, SHAPES], from the kept windows alone. A single value that is removed leaves no gap, as in a list."""
    owners, places, is_first = runs.owners, runs.places, runs.places == 0
    removed = (runs.values - windows.channels.offsets[channels][owners] - places) * windows.are_single[channels][owners]
    starts, ends = (own - removed for own in windows.spans[runs.values].T)
    lengths, longest = ends[runs.offsets[1:] - 1], np.zeros(series.max(initial=0) + 1)
    np.maximum.at(longest, series, lengths)
    place, time = ((starts + ends) / own[owners] - 1 for own in (lengths, longest[series]))
    levels = windows.levels[runs.values, 0].astype(np.float64)
    relative = levels - (np.bincount(owners, levels) / runs.lengths)[owners]
    spread = np.sqrt(np.bincount(owners, relative**2) / runs.lengths)[owners] + 1e-3
    extremes = (
        end.reduceat(windows.levels[runs.values, column], runs.offsets[:-1])[owners]
        for end, column in ((np.minimum, 1), (np.maximum, 2))
    )
    step, gap = np.diff(levels, prepend=0) * ~is_first, starts - np.roll(ends, 1) * ~is_first
    columns = (
        np.abs(relative) / spread,
        relative,
        relative / spread,
        step,
        step / spread / 2,
        np.log(spread) / 3,
        2 * place,
        np.cos(np.pi * place),
        time,
        gap > 0,
    )
    return np.stack([*columns, *extremes], 1).astype(np.float32)


class LogwriterModel(Generator[SeriesTask]):
    TASK, SETTINGS, SAMPLE_FOLDER = SeriesTask, LogwriterSettings, "series"
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"epochs": 6}

    def fit_encoders(self) -> None:
        self.pieces = self.task.channels.windows(self.split.examples.frame["value"].tolist(), self.settings.window)

    def build(self) -> Decoder:
        return Decoder(Logwriter(self.settings, len(self.task.channels.names), LEVELS, SHAPES), len(self.task.words))

    def kept(self, batch: SourceCases, masks: Masks) -> Ragged:
        values = super().kept(batch, masks)
        return values.where(masks.keeps(batch.groups[1], values.owners, batch.pieces.channels.owners[values.values]))

    def tensors(self, pieces: Windows, kept: Ragged) -> SourceValues:
        runs, series = by_channel(pieces, kept)
        channels = pieces.channels.offsets.searchsorted(runs.values[runs.offsets[:-1]], "right") - 1
        values = Ragged(np.arange(len(runs.values)), runs.offsets).resized(len(runs) + 1).grid()
        places = values[Ragged.from_owners(series, np.arange(len(runs)), len(kept)).grid()]
        arrays = (
            pieces.levels[runs.values],
            shapes_of(pieces, runs, series, channels),
            pieces.names[channels][runs.owners],
        )
        return SourceValues(BothWays.of(runs.offsets), *map(torch.from_numpy, (*arrays, places)))

    def nodes(self, batch: SourceCases, kept: Ints, weights: Floats, inner: Floats, is_whole: bool) -> list[Node]:
        """Every channel, and under them the values that got the most of both attentions."""
        windows, (values, channels) = batch.pieces, batch.groups
        runs = by_channel(windows, Ragged(kept, np.array([0, len(kept)])))[0]
        rows, owners = windows.channels.owners[kept[runs.offsets[:-1]]], runs.owners
        columns = zip(channels.pointers.written(rows), channels.pointers.steps[rows], weights.tolist(), strict=False)
        nodes = [
            node("channel", input=pointer, id=name, name=name, attention=weight, parts=[])
            for pointer, name, weight in columns
        ]
        on_values = inner[owners, runs.places]
        listed = leading(on_values * weights[owners], LISTED_VALUES)
        for place, pointer in zip(listed, values.pointers.written(kept[listed]), strict=True):
            (start, end), mean = windows.spans[kept[place]].tolist(), windows.means[kept[place]]
            name = f"Value {end}: {mean:g}" if end == start + 1 else f"Values {start + 1} to {end}: mean {mean:.4g}"
            part = node("value", input=pointer, name=name, attention=float(on_values[place]), span=[start, end])
            nodes[owners[place]]["parts"].append(part)
        return nodes

    def graded(self, evidence: list[Node]) -> list[Node]:
        return evidence[0]["parts"] if len(evidence) == 1 else evidence

    def is_mentioned(self, channel: Node) -> bool:
        return channel["id"].casefold() not in map(str.casefold, self.settings.not_in_reasons)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        """Removing a series' only channel says little."""
        weights = [CHANNEL_WEIGHT if len(evidence) > 1 else CHANNEL_WEIGHT**3] * len(labels)
        for channel in (own for own in evidence if self.is_mentioned(own)):
            yield Topic(channel["input"][1:], f"All of {channel['name']}", [channel["input"]], weights)

    def token_topics(self, text: str, tokens: list[TokenEvidence]) -> Iterator[tuple[Topic, float]]:
        for channels in self.telling(text, tokens):
            channel = max(channels, key=lambda own: own["attention"])
            if channel["parts"] and self.is_mentioned(channel):
                yield leading_values(channel), 1.0


def leading_values(channel: Node) -> Topic:
    """The most attended value, with any neighbours that are next in attention."""
    first, *others = sorted(channel["parts"], key=lambda own: -own["attention"])[:VALUES_A_REASON]
    (start, end), inputs = first["span"], [first["input"]]
    for value in sorted(others, key=lambda own: abs(own["span"][0] - first["span"][0])):
        if value["span"][0] == end or value["span"][1] == start:
            start, end = min(start, value["span"][0]), max(end, value["span"][1])
            inputs.append(value["input"])
    places = f"Value {end}" if end == start + 1 else f"Values {start + 1} to {end}"
    return Topic(f"{channel['input'][1:]}#{start}-{end}", f"{places} of {channel['name']}", inputs)


MODEL = LogwriterModel
