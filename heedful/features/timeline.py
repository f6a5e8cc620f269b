"""Every person's events in order, as flat arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from heedful.ragged import Bools, Floats, Ints, Ragged, sorted_set


@dataclass(frozen=True)
class Timeline:
    events: Ragged  # one row a person
    times: Floats

    @classmethod
    def of(cls, people: Ints, times: Floats, values: Ints, tie_breaks: np.ndarray, n_people: int) -> Timeline:
        order = np.lexsort((tie_breaks, times, people))
        return cls(Ragged(values[order], np.searchsorted(people[order], np.arange(n_people + 1))), times[order])

    def ends_before(self, people: Ints, times: Floats) -> Ints:
        return search_by_person(self.events.owners, self.times, people, times, "left")

    def where(self, keep: Bools) -> Timeline:
        return Timeline(self.events.where(keep), self.times[keep])

    def after(self, people: Ints, values: Ints) -> tuple[Timeline, Ints]:
        """With these events, in this order, before all others. Also where each event is in [these, the others]."""
        owners = np.concatenate([people, self.events.owners])
        order = np.argsort(owners, kind="stable")
        events = Ragged(
            np.concatenate([values, self.events.values])[order],
            np.searchsorted(owners[order], np.arange(len(self.events) + 1)),
        )
        return Timeline(events, np.concatenate([np.full(len(people), -np.inf), self.times])[order]), order

    def until(self, time: float) -> Ragged:
        return self.events.where(self.times <= time)


def search_by_person(
    sorted_people: Ints, sorted_times: Floats, people: Ints, times: Floats, side: Literal["left", "right"]
) -> Ints:
    """`searchsorted` for events that are in order of person and then time."""
    moments = sorted_set(sorted_times, times)
    keys = sorted_people * len(moments) + np.searchsorted(moments, sorted_times)
    return np.searchsorted(keys, people * len(moments) + np.searchsorted(moments, times), side=side)
