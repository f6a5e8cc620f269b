"""Packs histories a batch at a time. Training and scoring build their batches here alike."""

from collections.abc import Callable

import numpy as np
import torch

from heedful.models.recurrent import pack_of
from heedful.models.series import SeriesBatch
from heedful.models.visits import RECURRENCE_FEATURES, AttributeLayout, Lineages, PatientBatch, Recurrence, VisitBatch
from heedful.ragged import Ints, Ragged, offsets_of, spans
from heedful.tasks.diagnoses.attributes import SELDOM_MISSING, Attributes, gaps_of
from heedful.tasks.diagnoses.histories import Histories
from heedful.tasks.diagnoses.measurements.summaries import Summaries

LENGTH_JITTER = 0.5


def lineage_tensors(lineages: Ragged) -> Lineages:
    return Lineages(*map(torch.from_numpy, (lineages.values, lineages.owners, lineages.offsets)))


def patient_batch(visits: Callable[[Histories], VisitBatch], histories: Histories, series: Summaries) -> PatientBatch:
    visited = np.flatnonzero(histories.ends > histories.starts)
    return PatientBatch(
        len(histories.ends),
        torch.from_numpy(visited),
        visits(histories.take(visited)) if len(visited) else None,
        SeriesBatch(*map(torch.from_numpy, series)) if len(series.slots) else None,
    )


def visit_batch(
    histories: Histories, code_labels: Ints, attributes: Attributes, backwards: bool, by_visit: bool = False
) -> VisitBatch:
    """Examples that start at the same visit share one sequence. `by_visit` is for a network that scores each visit."""
    firsts, sequences = np.unique(histories.starts, return_inverse=True)
    lasts = np.zeros_like(firsts)
    np.maximum.at(lasts, sequences, histories.ends)
    rows, bounds = spans(firsts, lasts)[1], offsets_of(lasts - firsts)
    used, values = histories.visits.take(rows), histories.values[rows]
    starts, lengths = bounds[sequences], histories.ends - histories.starts
    forwards, latest = pack_of(bounds[:-1], lasts - firsts, 1), starts + lengths - 1
    places = np.empty_like(rows)
    places[forwards.rows.numpy()] = np.arange(len(rows))
    scored = (np.arange(len(rows)), np.ones_like(rows)) if by_visit else (starts, lengths)
    return VisitBatch(
        codes=torch.from_numpy(used.values),
        visit_offsets=torch.from_numpy(used.offsets),
        forwards=forwards,
        places=torch.from_numpy(places),
        latest=torch.from_numpy(latest),
        backwards=pack_of(latest, lengths, -1) if backwards else None,
        attributes=torch.from_numpy(attributes.features(values[:, :-1], gaps_of(values[:, -1], bounds[:-1]))),
        recurrence=recurrence_of(Ragged(code_labels[used.values], used.offsets), *scored),
    )


def recurrence_of(labels: Ragged, starts: Ints, lengths: Ints) -> Recurrence:
    """For each label in a history: that it is there, its share of the visits, its log count, and its recency."""
    examples, positions = spans(labels.offsets[starts], labels.offsets[starts + lengths])
    label, age = labels.values[positions], (starts + lengths - 1)[examples] - labels.owners[positions]
    # One sort of packed keys is several times faster than sorting by three columns.
    age_bits, label_bits = int(lengths.max()).bit_length(), int(label.max(initial=0)).bit_length()
    keys = np.sort((((examples << label_bits | label) << age_bits) | age)[label >= 0])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    latest = np.flatnonzero(np.diff(keys >> age_bits, prepend=-1))
    counts, keys = np.diff(latest, append=len(keys)), keys[latest]
    examples, label = keys >> (age_bits + label_bits), (keys >> age_bits) & ((1 << label_bits) - 1)
    features = np.ones((len(keys), RECURRENCE_FEATURES), dtype=np.float32)
    features[:, 1], features[:, 2] = counts / lengths[examples], np.log(counts)
    features[:, 3] = np.exp2(-(keys & ((1 << age_bits) - 1)).astype(np.float32))
    return Recurrence(*map(torch.from_numpy, (examples, label, features)))


def group_by_length(starts: Ints, ends: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """Shuffled steps of about `size` examples, with little padding, that keep a sequence's examples together."""
    is_first = ends == starts
    is_first[1:] |= is_first[:-1] | (starts[1:] != starts[:-1])
    is_first[0] = True
    firsts = np.flatnonzero(is_first)
    longest = np.maximum(1, np.maximum.reduceat(ends - starts, firsts))
    # Steps of one exact length would each pull the model towards that length's base rate.
    sequences = np.argsort(np.log(longest) + rng.normal(0, LENGTH_JITTER, len(longest)))
    order = Ragged.from_ranges(firsts[sequences], np.append(firsts[1:], len(ends))[sequences]).values
    steps = np.array_split(order, -(-len(order) // size))
    return [steps[position] for position in rng.permutation(len(steps))]


def attribute_layout(attributes: Attributes, uncoded_visits: bool) -> AttributeLayout:
    """Training hides one that is seldom missing, so that the model learns what to do without it."""
    every, named = attributes.every, attributes.named
    owners = [place for place, a in enumerate(every) for _ in range(len(a.means) + attributes.has_flag(a))]
    missing = attributes.features(np.full((1, len(named)), np.nan), np.full(1, np.nan))[0]
    hidden = [attribute is attributes.gap or attribute.missing_share < SELDOM_MISSING for attribute in every]
    tensors = (torch.tensor(owners, dtype=torch.long), torch.from_numpy(missing), torch.tensor(hidden))
    return AttributeLayout(*tensors, hides_codes=uncoded_visits and bool(named))
