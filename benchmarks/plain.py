"""Steps that share nothing between pairs: what ACF and D-Attn cost as they are usually written."""

import numpy as np
import torch

from heedful.models.dattn import Side
from heedful.ragged import Ints, Ragged
from heedful.tasks.ratings.dattn import DattnModel, side_of
from heedful.tasks.ratings.review_index import ReviewIndex
from heedful.tasks.recommendations.acf import AcfModel
from heedful.tasks.recommendations.context import Histories
from heedful.tasks.recommendations.next_item import Step


class PlainAcf(AcfModel):
    """Every history and target pair reads its past items' components afresh. The candidates are still shared."""

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        step = super().collate(examples, rng)
        pairs, slots = step.weights.nonzero().T
        users, positions, items, weights, _ = self.training_histories(examples[pairs.numpy()])
        entries = Ragged(np.arange(len(positions.values)), positions.offsets)
        apart = Histories(users, entries, items[positions.values], weights[positions.values])
        return step._replace(
            histories=self.history_tensors(apart),
            context=self.context(apart, Ragged.empty(len(users)), step.pool.ids.numpy()),
            offsets=step.offsets[pairs],
            targets=step.targets[pairs, slots, None],
            weights=step.weights[pairs, slots, None],
            rivals=step.rivals[pairs, slots, None],
        )

    def loss(self, network: torch.nn.Module, step: Step) -> torch.Tensor:
        return super().loss(network, step).mean(0, keepdim=True)


class PlainDattn(DattnModel):
    """Every user and item pair encodes all the reviews of both afresh."""

    @staticmethod
    def training_side(index: ReviewIndex, owners: Ints, hidden_keys: Ints) -> tuple[Ints, Side]:
        sets = index.sets(owners, hidden_keys)
        rows = sets.newest.values
        return rows, side_of(sets, index.residuals[rows], np.arange(len(rows)))
