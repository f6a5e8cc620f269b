"""Every person's events in order, and the rules that make a history of them. Tables and requests both come here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from heedful.ragged import Bools, Floats, Ints, Ragged, is_repeat
from heedful.tables.mapped import blocks, stacked

Side = Literal["left", "right"]
TieKeys = Callable[[Ints], Sequence[NDArray]]  # for some rows, what to sort them by, the weightiest last


def chronological(people: Ints, times: Floats, tie_keys: TieKeys) -> Ints:
    """The rows in order of person, then time, then the tie keys, which are made only for rows that need them."""
    order = np.lexsort((times, people))
    people, times = people[order], times[order]
    if (ties := (times[1:] == times[:-1]) & (people[1:] == people[:-1])).any():
        follows_tie = np.append(False, ties)
        is_tied = follows_tie | np.roll(follows_tie, -1)
        tied = order[is_tied]
        order[is_tied] = tied[np.lexsort((*tie_keys(tied), np.cumsum(~follows_tie)[is_tied]))]
    return order


def window_starts(starts: Ints, ends: Ints, window: int) -> Ints:
    return np.maximum(starts, ends - window)


def item_histories(items: Ints, starts: Ints, ends: Ints, window: int, repeats: bool = False) -> Ragged:
    """The positions that each `items[start:end]` uses: the newest `window`, and without `repeats` an item's latest."""
    positions = Ragged.from_ranges(window_starts(starts, ends, window), ends)
    if repeats:
        return positions
    is_repeated = is_repeat(positions.owners[::-1], items[positions.values[::-1]])[::-1]
    return positions.where(~is_repeated) if is_repeated.any() else positions


@dataclass(frozen=True)
class Timeline:
    events: Ragged  # one row a person
    times: Floats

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

    def last_times(self) -> Floats:
        return np.where(self.events.lengths > 0, np.append(self.times, 0)[self.events.offsets[1:] - 1], -np.inf)

    def until(self, time: float) -> Ragged:
        return self.events.where(self.times <= time)


def search_by_person(sorted_people: Ints, sorted_times: Floats, people: Ints, times: Floats, side: Side) -> Ints:
    """`searchsorted` for events that are in order of person and then time."""

    def of_some(own: slice) -> Ints:
        starts, ends = sorted_people.searchsorted(people[own]), sorted_people.searchsorted(people[own], "right")
        return search_within(sorted_times, starts, ends, times[own], side)

    return stacked(map(of_some, blocks(len(people))))


def search_within(values: Floats, starts: Ints, ends: Ints, wanted: Floats, side: Side) -> Ints:
    """`searchsorted` in each `values[start:end]`, all bisected at once."""
    is_after = np.greater_equal if side == "left" else np.greater
    for _ in range(int((ends - starts).max(initial=0)).bit_length()):
        middles = (starts + ends) // 2
        goes_on = (starts < ends) & ~is_after(values.take(middles, mode="clip"), wanted)
        starts, ends = np.where(goes_on, middles + 1, starts), np.where(goes_on, ends, middles)
    return starts
