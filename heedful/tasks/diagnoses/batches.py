"""Pads histories a batch at a time. Training and scoring build their batches here alike."""

import numpy as np
import torch

from heedful.features.ragged import Ints, Ragged, offsets_of, padded_spans, run_starts, spans
from heedful.models.visits import Lineages, Recurrence, VisitBatch
from heedful.tasks.diagnoses.attributes import Attributes, gaps_of
from heedful.tasks.diagnoses.encoder import Histories

LENGTH_JITTER = 0.5


def lineage_tensors(lineages: Ragged) -> Lineages:
    return Lineages(*map(torch.from_numpy, (lineages.values, lineages.owners, lineages.offsets)))


def visit_batch(histories: Histories, code_labels: Ints, attributes: Attributes) -> VisitBatch:
    """Examples that start at the same visit share one sequence."""
    visits, starts, ends = histories.visits, histories.starts, histories.ends
    firsts, sequences = np.unique(starts, return_inverse=True)
    lasts = np.zeros_like(firsts)
    np.maximum.at(lasts, sequences, ends)
    rows, places = spans(firsts, lasts)[1], offsets_of(lasts - firsts)
    used, values = visits.take(rows), histories.values[rows]
    features = torch.from_numpy(attributes.features(values[:, :-1], gaps_of(values[:, -1], places[:-1])))
    layout, _ = padded_spans(places[:-1], places[1:])
    lengths = ends - starts
    labels = Ragged.from_pairs(used.owners, code_labels[used.values], len(used))
    arrays = (used.values, used.offsets, layout, sequences, lengths)
    codes, offsets, layout_tensor, sequence_tensor, length_tensor = map(torch.from_numpy, arrays)
    recurrence = recurrence_of(labels, places[sequences], lengths)
    return VisitBatch(codes, offsets, layout_tensor, sequence_tensor, length_tensor, features, recurrence)


def recurrence_of(labels: Ragged, starts: Ints, lengths: Ints) -> Recurrence:
    """For each label in a history: that it is there, its share of the visits, its log count, and its recency."""
    examples, positions = spans(labels.offsets[starts], labels.offsets[starts + lengths])
    label, age = labels.values[positions], (starts + lengths - 1)[examples] - labels.owners[positions]
    order = np.lexsort((age, label, examples))
    latest, counts = np.unique(run_starts(examples[order], label[order]), return_counts=True)
    examples, label, age = (column[order[latest]] for column in (examples, label, age))
    features = np.column_stack([np.ones(len(counts)), counts / lengths[examples], np.log(counts), 0.5**age])
    return Recurrence(torch.from_numpy(examples), torch.from_numpy(label), torch.from_numpy(features).float())


def group_by_length(starts: Ints, ends: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """Shuffled steps of about `size` examples, with little padding, that keep a sequence's examples together."""
    _, sequences = np.unique(starts, return_inverse=True)
    longest = np.zeros(sequences.max() + 1, dtype=np.int64)
    np.maximum.at(longest, sequences, ends - starts)
    # Steps of one exact length would each pull the model towards that length's base rate.
    keys = np.log(longest) + rng.normal(0, LENGTH_JITTER, len(longest))
    order = np.lexsort((sequences, keys[sequences]))
    steps = np.array_split(order, -(-len(order) // size))
    return [steps[position] for position in rng.permutation(len(steps))]
