"""A GRU that writes a text, and attends to a set of words before each word that it writes."""

import torch
from torch import Tensor, nn

from heedful.models.attention import masked_softmax


class Expander(nn.Module):
    def __init__(self, n_tokens: int, width: int) -> None:
        super().__init__()
        self.tokens, self.gru = nn.Embedding(n_tokens, width), nn.GRU(width, width, batch_first=True)
        self.query, self.output = nn.Linear(width, width), nn.Linear(2 * width, n_tokens)

    def forward(self, source: Tensor, mask: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities [E, T, tokens] of what follows each of `previous`, and attention [E, T, W]."""
        words, states = self.tokens(source), self.gru(self.tokens(previous))[0]
        attention = masked_softmax(self.query(states) @ words.mT / words.shape[-1] ** 0.5, mask[:, None])
        return self.output(torch.cat([states, attention @ words], -1)).log_softmax(-1), attention
