"""Series as attention sees them: a short channel value by value, and a long one in windows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from heedful.bundle import Contents
from heedful.features.privacy import enough_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of
from heedful.tasks.texts.series import Series

LEVELS = 4
LARGEST, FARTHEST = 1e30, 8.0


class Windows(NamedTuple):
    """N windows of C channels. A window of nothing but gaps is left out."""

    rows: Ragged  # each series' windows
    channels: Ragged  # each channel's
    names: Ints  # [C]
    are_single: Bools  # [C], whether each window is one value
    spans: Ints  # [N, 2], of the channel's list
    means: Floats  # [N]
    levels: Floats  # [N, LEVELS]: the mean, lowest and highest on the channel's scale, and how rough the window is


@dataclass(frozen=True)
class Channels:
    """Those that enough training groups have, and the scale of each."""

    names: Vocabulary
    centres: Floats
    scales: Floats

    @classmethod
    def fit(cls, series: Iterable[Series], groups: Ints) -> Channels:
        values, users, spellings = defaultdict(list), defaultdict(set), dict[str, str]()
        for channels, group in zip(series, groups.tolist(), strict=True):
            for name, own in channels.items():
                name = spellings.setdefault(name.casefold(), name)
                values[name].append(own[~np.isnan(own)])
                users[name].add(group)
        least = enough_patients(len(set(groups.tolist())))
        names = Vocabulary.of(name for name in values if len(users[name]) >= least)
        return cls(names, *np.array([rounded_scale(np.concatenate(values[name])) for name in names]).reshape(-1, 2).T)

    def save(self, contents: Contents) -> None:
        contents.encoders.put_vocabulary("channels", self.names, centre=list(self.centres), scale=list(self.scales))

    @classmethod
    def load(cls, contents: Contents) -> Channels:
        table = contents.encoders.tables["channels"]
        return cls(contents.encoders.vocabulary("channels"), table["centre"].to_numpy(), table["scale"].to_numpy())

    @cached_property
    def keys(self) -> Vocabulary:
        return Vocabulary(map(str.casefold, self.names))

    def row(self, name: str) -> int:
        """In any case, or -1."""
        return self.keys.row(name.casefold())

    def scaled(self, row: int, values: Floats) -> Floats:
        """Nearly linear among usual values, and logarithmic far from them."""
        return np.arcsinh((values.clip(-LARGEST, LARGEST) - self.centres[row]) / self.scales[row]).clip(
            -FARTHEST, FARTHEST
        )

    def windows(self, series: Sequence[Series], most: int) -> Windows:
        """Of the known channels that have values, with at most `most` windows in each."""
        names, sizes, counts, parts = [], [], [], list[Floats]([np.zeros((0, 3 + LEVELS))])
        for channels in series:
            first = len(parts)
            for name, values in channels.items():
                if (row := self.row(name)) >= 0 and len(places := np.flatnonzero(~np.isnan(values))):
                    names.append(row)
                    sizes.append(size := -(-(length := places[-1] + 1) // most))
                    parts.append(
                        summarised(places // size * size, size, values[places], self.scaled(row, values[places]))
                    )
                    parts[-1][-1, 1] = min(parts[-1][-1, 1], length)
            counts.append(sum(map(len, parts[first:])))
        table = np.concatenate(parts)
        rows, channels_ = (Ragged(np.arange(len(table)), offsets_of(own)) for own in (counts, [*map(len, parts[1:])]))
        spans, levels = table[:, :2].astype(np.int64), table[:, 3:].astype(np.float32)
        return Windows(
            rows, channels_, np.array(names, dtype=np.int64), np.array(sizes) == 1, spans, table[:, 2], levels
        )


def summarised(starts: Ints, size: int, values: Floats, scaled: Floats) -> Floats:
    """A row for each window, from each value's window's start: its span, its mean and its levels."""
    distinct, firsts, counts = np.unique(starts, return_index=True, return_counts=True)
    steps = np.abs(np.diff(scaled, prepend=0.0)) * (np.diff(starts, prepend=-1) == 0)
    mean, level, roughness = (np.add.reduceat(own / counts.repeat(counts), firsts) for own in (values, scaled, steps))
    ends = (np.minimum.reduceat(scaled, firsts), np.maximum.reduceat(scaled, firsts))
    return np.stack([distinct, distinct + size, mean, level, *ends, roughness], 1)


def rounded_scale(values: Floats) -> tuple[float, float]:
    """A mean and a deviation without the extremes. They are stored, so they are too coarse to be anyone's value."""
    values = values.clip(-LARGEST, LARGEST)
    usual = values.clip(*np.percentile(values, [1, 99]))
    scale = float(f"{max(usual.std() or values.std() or abs(usual.mean()) or 1, 1 / LARGEST):.2g}")
    return round(float(usual.mean()), 1 - int(np.floor(np.log10(scale)))), scale
