"""How visits become a history: their order, which of them count, and the window. Tables and requests both come here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.features.timeline import chronological, window_starts
from heedful.ragged import Floats, Ints, Ragged
from heedful.tasks.diagnoses.settings import DiagnosisSettings


def visit_order(patients: Ints, times: Floats, visit_ids: Callable[[Ints], Iterable[str]]) -> Ints:
    """Visits at one time go by their ids, the shorter first, so that 9 precedes 10. Content could not decide,
    since deleting one code would then reorder the visits, and that would pass for the code's effect.
    """

    def tie_keys(tied: Ints) -> tuple[NDArray, NDArray]:
        ids = pd.Series(list(visit_ids(tied)), dtype=str)
        return pd.factorize(ids, sort=True)[0], ids.str.len().to_numpy()

    return chronological(patients, times, tie_keys)


@dataclass(frozen=True)
class Histories:
    """Examples as a network sees them: `visits[start:end]`, with only usable codes, inside the window."""

    visits: Ragged
    starts: Ints
    ends: Ints
    values: Floats  # visits x (attributes, and then the time)
    sources: Ints  # each visit's place among those that were given

    @classmethod
    def of(cls, visits: Ragged, values: Floats, starts: Ints, ends: Ints, settings: DiagnosisSettings) -> Histories:
        whole = cls.counted(visits, values, settings)
        return replace(whole, **whole.spans(starts, ends, settings))

    @classmethod
    def counted(cls, visits: Ragged, values: Floats, settings: DiagnosisSettings) -> Histories:
        """With no example yet. A visit counts if it has a code or an attribute. A time alone makes none."""
        counts = (visits.lengths > 0) | (settings.uncoded_visits & ~np.isnan(values[:, :-1]).all(1))
        sources = counts.nonzero()[0]
        codes = Ragged(visits.values, np.append(0, visits.offsets[sources + 1]))
        return cls(codes, sources[:0], sources[:0], values[sources], sources)

    def spans(self, starts: Ints, ends: Ints, settings: DiagnosisSettings) -> dict[str, Any]:
        """The `starts` and `ends` of examples that have these among the visits that were given."""
        starts, ends = self.sources.searchsorted(starts), self.sources.searchsorted(ends)
        return {"starts": window_starts(starts, ends, settings.window), "ends": ends}

    def take(self, examples: Ints) -> Histories:
        return replace(self, starts=self.starts[examples], ends=self.ends[examples])
