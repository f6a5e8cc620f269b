"""A series in words, such as "Lactate, rising to 4.1 mmol/L"."""

from collections.abc import Callable, Sequence

import numpy as np

from heedful.tasks.diagnoses.measurements.measures import Measure, Values
from heedful.tasks.diagnoses.measurements.results import Result, number_in, shown

MOVED, EXTREME = 0.125, 0.375  # in ranks: from the earlier values' mean, and from the middle


def value_text(measure: Measure, values: Values, results: Sequence[Result], place: int) -> str:
    """As it was given, unless it was converted."""
    if (category := values.categories[place]) >= 0:
        return measure.categories[category]
    number = float(values.numbers[place])
    text = shown(results[place]) if np.isclose(number, number_in(results[place]), atol=0) else f"{number:.4g}"
    return f"{text} {measure.unit}".strip()


def leading(values: Values) -> dict[int, str]:
    """The places of the values that a summary rests on the most, oldest first, each with why."""
    last, numbers = len(values.ranks) - 1, np.flatnonzero(~np.isnan(values.numbers))
    roles = {0: " (first)"}
    if len(numbers) and np.ptp(own := values.numbers[numbers]):
        roles |= {int(numbers[own.argmin()]): " (lowest)", int(numbers[own.argmax()]): " (highest)"}
    return dict(sorted((roles | {last: " (latest)" * bool(last)}).items()))


def course_of(values: Values, text: Callable[[int], str]) -> str:
    """What follows the name."""
    last, places = len(values.ranks) - 1, np.flatnonzero(~np.isnan(values.numbers))
    if len(places) < 2 or places[-1] != last:
        earlier = np.flatnonzero((values.categories >= 0) & (values.categories != values.categories[last]))
        return f": {text(last)}" + (f", after {text(earlier[-1])}" if len(earlier) else "")
    numbers, ranks = values.numbers[places], values.ranks[places]
    change, step = ranks[-1] - ranks[:-1].mean(), numbers[-1] - numbers[-2]
    if abs(change) >= MOVED and change * step > 0:
        return f", {'rising' if change > 0 else 'falling'} to {text(last)}"
    end = max(numbers.argmax(), numbers.argmin(), key=lambda place: abs(ranks[place] - 0.5))
    if abs(ranks[end] - 0.5) >= EXTREME and abs(ranks[end] - ranks[-1]) >= 2 * MOVED:
        return f": {text(last)}, after a {'high' if ranks[end] > 0.5 else 'low'} of {text(places[end])}"
    return f": {text(last)}"
