"""HAN and Bahdanau's translator as PyTorch tutorials write them: shuffled batches, padded to their longest member.

They get our examples, vocabularies, widths and batch sizes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from heedful.features.splits import Part

Example = tuple[Any, Any]
MASKED = -1e9


class AttentiveGru(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, vectors: Tensor, is_real: Tensor) -> Tensor:
        states = self.gru(vectors)[0]
        return (self.score(states).masked_fill(~is_real[..., None], MASKED).softmax(1) * states).sum(1)


class PaddedHan(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        width, corpus, n_words = model.settings.width, model.corpus, len(model.encoder.learnt)
        self.words, self.output = nn.Embedding(1 + n_words, width), nn.Linear(width, len(model.task.labels))
        self.of_words, self.of_sentences = AttentiveGru(width), AttentiveGru(width)
        rows = torch.from_numpy(1 + corpus.sentences.values % n_words).split(corpus.sentences.lengths.tolist())
        self.examples = [
            ([rows[sentence] for sentence in corpus.documents[n]], model.truths[n][0])
            for n in model.split.parts[Part.TRAINING]
        ]

    def forward(self, batch: list[Example]) -> Tensor:
        words = pad_sequence([sentence for text, _ in batch for sentence in text], batch_first=True)
        words = pad_sequence(list(words.split([len(text) for text, _ in batch])), batch_first=True)
        sentences = self.of_words(self.words(words.flatten(0, 1)), words.flatten(0, 1) > 0)
        documents = self.of_sentences(sentences.unflatten(0, words.shape[:2]), words[..., 0] > 0)
        return F.cross_entropy(self.output(documents), torch.tensor([label for _, label in batch]))


class PaddedBahdanau(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        width, pairs, sources = model.settings.width, model.split.examples, model.pieces.rows
        n_sources, n_targets = len(model.task.source_words), len(model.task.words)
        self.sources, self.targets = nn.Embedding(1 + n_sources, width), nn.Embedding(2 + n_targets, width)
        self.encoder = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.query, self.key, self.v = (
            nn.Linear(width, width // 2),
            nn.Linear(width, width // 2),
            nn.Linear(width // 2, 1),
        )
        self.unit, self.readout = nn.GRUCell(2 * width, width), nn.Linear(3 * width, width)
        self.output, self.dropout = nn.Linear(width, 2 + n_targets), nn.Dropout(model.settings.dropout)
        self.examples = [
            (
                torch.from_numpy(1 + sources[n] % n_sources),
                torch.from_numpy(np.r_[1, 2 + pairs.tokens.rows[text] % n_targets, 1]),
            )
            for n in model.split.parts[Part.TRAINING]
            for text in pairs.references[n]
        ]

    def forward(self, batch: list[Example]) -> Tensor:
        sources, targets = (pad_sequence(list(side), batch_first=True) for side in zip(*batch, strict=True))
        states = self.dropout(self.encoder(self.dropout(self.sources(sources)))[0])
        keys, state, outputs = self.key(states), states.mean(1), []
        for word in self.dropout(self.targets(targets[:, :-1])).unbind(1):
            scores = self.v((self.query(state)[:, None] + keys).tanh()).squeeze(-1).masked_fill(sources == 0, MASKED)
            context = (scores.softmax(1)[:, None] @ states).squeeze(1)
            state = self.unit(torch.cat([word, context], 1), state)
            outputs.append(self.readout(torch.cat([state, context, word], 1)).tanh())
        logits = self.output(self.dropout(torch.stack(outputs, 1)))
        return F.cross_entropy(logits.flatten(0, 1), targets[:, 1:].flatten(), ignore_index=0)


def steps_of(kind: Callable[[Any], Any], model: Any) -> Iterator[int]:
    """Trains for ever, and gives the size of each step."""
    network, rng = kind(model), np.random.default_rng(0)
    optimizer = torch.optim.Adam(network.parameters())
    while True:
        rows = rng.choice(len(network.examples), model.step_size(len(network.examples)), replace=False)
        optimizer.zero_grad()
        network([network.examples[row] for row in rows]).backward()
        optimizer.step()
        yield len(rows)
