"""Steps that share nothing between pairs: what ACF and D-Attn cost as they are usually written."""

import numpy as np
import torch

from heedful.models.dattn import Side
from heedful.ragged import Ints, padded_spans
from heedful.tasks.ratings import experiment as ratings
from heedful.tasks.ratings.reviews import Shelf
from heedful.tasks.recommendations import experiment as recommendations


class PlainAcf(recommendations.RecommendationExperiment):
    """Every history and target pair reads its past items' components afresh. The candidates are still shared."""

    def batch(self, examples: Ints, rng: np.random.Generator) -> recommendations.Step:
        step = super().batch(examples, rng)
        pairs, slots = step.target_mask.nonzero().T
        places = examples[pairs.numpy()]
        starts = np.maximum(self.items.offsets[self.events.users[places]], places - self.settings.window)
        history, mask = padded_spans(starts, places)
        return step._replace(
            past=self.catalogue.tensors(self.items.values[history[mask]]),
            past_users=step.who[pairs][mask.nonzero()[0]],
            who=step.who[pairs],
            history=torch.from_numpy((mask.cumsum().reshape(mask.shape) - 1) * mask),
            mask=torch.from_numpy(mask),
            offsets=step.offsets[pairs],
            targets=step.targets[pairs, slots, None],
            target_mask=step.target_mask[pairs, slots, None],
            rivals=step.rivals[pairs, slots, None],
        )

    def loss(self, network: torch.nn.Module, batch: recommendations.Step) -> torch.Tensor:
        return super().loss(network, batch).mean(0, keepdim=True)


class PlainDattn(ratings.RatingExperiment):
    """Every user and item pair encodes all the reviews of both afresh."""

    @staticmethod
    def side_of(shelf: Shelf, owners: Ints, hidden_keys: Ints) -> tuple[Ints, Side]:
        hand = shelf.hand(owners, hidden_keys)
        return hand.rows[hand.mask], hand.side(
            shelf.residuals[hand.rows], (hand.mask.cumsum().reshape(hand.mask.shape) - 1) * hand.mask
        )
