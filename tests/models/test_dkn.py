import numpy as np
import pytest
import torch

from heedful.features.lexicon import Lexicon
from heedful.features.vocabulary import Vocabulary
from heedful.models.attention import FAST_GAIN
from heedful.models.dkn import NEIGHBOUR_GAIN, Dkn, DknShape
from heedful.models.words import WordEmbedding, max_over_words
from heedful.ragged import Ragged
from heedful.tasks.clicks.neighbourhoods import Neighbourhoods
from heedful.tasks.clicks.title_tensors import TitleSet
from heedful.tasks.clicks.titles import Title
from heedful.tasks.words import text_tensors
from tests.models.reference import additive, convolved, dense, numbers, softmax

LEXICON = Lexicon(Vocabulary(["", "a", "b", "c"]), 4)
TITLES = [Title(list("abcab"), {0: [0, 1], 1: [1]}), Title(list("c"), {}), Title(list("ba"), {1: [1]})]
ENTITIES, CONTEXT = np.array([[1.0, -1], [0.5, 2]]), np.array([[0.0, 0], [1, 1]])
# Entity 0 is mentioned once and has no neighbour. Entity 1 is mentioned twice, and its neighbour is 2.
NEAR = Neighbourhoods.fit(Ragged.from_lists([[0, 1], [], [1]]), Ragged.from_lists([[], [2], [1]]))
NEIGHBOUR_WEIGHTS = NEIGHBOUR_GAIN * np.array([[0.5, 0.5], [0, 0], [0.5**0.5, 0.5**0.5]])


def run(**shape):
    tables = (torch.tensor(table) for table in (ENTITIES, CONTEXT))
    network = Dkn(DknShape(width=3, filters=2, **shape), WordEmbedding(4, 4, 3, False), *tables, NEAR.n_learnt)
    w = numbers(network)
    clicks, mask = torch.tensor([[0, 1, 2]]), torch.tensor([[True, True, False]])
    return w, network(TitleSet.of(TITLES, LEXICON).tensors(np.arange(3), NEAR), clicks, mask, torch.tensor([[2, 0]]))


def encoded(w, title, tables):
    rows = []
    for place, word in enumerate(title.words):
        row = [w["words.learned.weight"][LEXICON.words.row(word)]]
        for n, table in enumerate(tables):
            linked = [table[entity] for entity, places in title.entities.items() if place in places]
            aligned = [np.tanh(dense(w, f"channels.{n}.transform", e)) * e.any() for e in linked]
            row.append(np.mean(aligned, 0) if linked else np.zeros(3))
        rows.append(np.concatenate(row))
    return np.maximum(0, convolved(w, "convolutions", rows, (4, 3, 2, 1)).max(0))


@pytest.mark.parametrize("heads", ["dot", "mlp"])
@pytest.mark.parametrize(
    ("switches", "tables"),
    [
        ({}, [ENTITIES, CONTEXT]),
        ({"entities": False, "attention": "learned"}, [CONTEXT]),
        ({"context": False, "attention": "uniform"}, [ENTITIES]),
    ],
)
def test_dkn_follows_its_equations(heads, switches, tables):
    w, output = run(heads=heads, **switches)
    vectors = [encoded(w, title, tables) for title in TITLES]
    vectors = np.array([dense(w, "projection", v) for v in vectors] if heads == "dot" else vectors)
    vectors += NEIGHBOUR_WEIGHTS @ w["neighbours"]
    for n, candidate in enumerate(vectors[[2, 0]]):
        if switches.get("attention") == "uniform":
            alpha = np.array([0.5, 0.5])
        else:
            h = [v @ candidate / 2 if heads == "dot" else additive(w, "attend", candidate, v) for v in vectors[:2]]
            recency, p = -FAST_GAIN * w["recency.weight"] * np.log([2, 1]), vectors[:2] @ candidate
            if heads == "dot" and "attention" not in switches:
                h = np.log((p - softmax(recency) @ p) ** 2 + 0.25) / 4
            alpha = softmax(h + recency)
        user = alpha @ vectors[:2]
        if heads == "dot":
            logit = user @ candidate + dense(w, "prior", candidate)
        else:
            logit = dense(w, "predict.2", np.maximum(0, dense(w, "predict.0", np.concatenate([user, candidate]))))
        assert output.attention[0, n].tolist() == pytest.approx([*alpha, 0], abs=1e-4)
        assert output.logits[0, n].item() == pytest.approx(logit.item(), rel=1e-4)


@pytest.mark.parametrize("heads", ["dot", "mlp"])
def test_attention_depends_on_the_candidate(heads):
    attention = run(heads=heads)[1].attention[0]
    assert (attention[0, :2].log() - attention[1, :2].log()).abs().max() > 0.01


def test_a_tied_maximum_shares_its_gradient():
    values = torch.ones(3, 1, requires_grad=True)
    (-max_over_words(values, text_tensors(Ragged.from_lists([[1, 1, 1]])))).sum().backward()
    assert values.grad.sum().item() == pytest.approx(-1)
