import numpy as np
import pytest
import torch

from heedful.models.attention import FAST_GAIN
from heedful.models.dipole import Dipole, DipoleShape
from heedful.models.gram import Gram, GramShape
from heedful.ragged import Ragged
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.batches import lineage_tensors, visit_batch
from heedful.tasks.diagnoses.histories import Histories
from tests.models.reference import additive, dense, gru, numbers, sigmoid, softmax

LINEAGES = [[0, 3, 4], [1, 3], [2]]
VISITS = [[0, 1], [2], [0], [1, 2]]
PREFIXES = [(0, 1), (0, 3), (0, 4), (2, 4)]
NO_LABELS = np.full(3, -1)


def run(network, code_labels=NO_LABELS, by_visit=False):
    """Attention comes back as examples x visits x labels."""
    starts, ends = np.array(PREFIXES).T
    histories = Histories(Ragged.from_lists(VISITS), starts, ends, np.zeros((4, 1)), np.arange(4))
    batch = visit_batch(histories, code_labels, Attributes(), True, by_visit)
    output = network(lineage_tensors(Ragged.from_lists(LINEAGES)), batch)
    if output.attention is None:
        return output
    attention, pack = torch.zeros(len(PREFIXES), 4, 2), batch.backwards
    places = torch.tensor(ends - starts)[pack.sequences] - 1 - pack.steps
    attention[pack.sequences, places] = output.attention(torch.arange(2))
    return output._replace(attention=attention)


def dipole_states(w, visits):
    x = [np.bincount([node for code in visit for node in LINEAGES[code]], minlength=5) for visit in visits]
    v = [np.maximum(0, counts @ w["nodes.weight"] + w["visit_bias"]) for counts in x]
    return v, np.hstack([gru(w, "forward_gru", v), gru(w, "backward_gru", v[::-1])[::-1]])


@pytest.mark.parametrize("kind", ["concat", "uniform"])
def test_dipole_adds_up_each_visits_odds(kind):
    network = Dipole(DipoleShape(width=3, attention=kind), n_nodes=5, n_labels=2)
    numbers(network)
    for weights in (network.decay, network.floor, network.label_floors, network.shared_recurrence):
        weights /= FAST_GAIN
    w = {name: weights.double().numpy() for name, weights in network.state_dict().items()}
    output = run(network, np.array([1, -1, -1]), by_visit=True)
    term = np.array([0, (FAST_GAIN * w["shared_recurrence"] + w["label_recurrence"][1]) @ [1, 1, 0, 1]])
    floors = np.exp(-2.5 + FAST_GAIN * (w["floor"] + w["label_floors"]))
    for n, (start, end) in enumerate(PREFIXES):
        v, h = dipole_states(w, VISITS[start:end])
        y = np.array(
            [dense(w, "output", own) + term * (0 in visit) for own, visit in zip(v, VISITS[start:end], strict=True)]
        )
        if kind == "uniform":
            logits, alpha = y.mean(0), np.full(y.shape, 1 / len(y))
        else:
            g = np.exp(np.tanh([additive(w, "concat", h[-1], state) for state in h]))
            r = np.arange(len(y), 0, -1) ** -(2 + FAST_GAIN * w["decay"])
            odds = np.exp(y) * (g * r.sum() / (g @ r))[:, None] * (r[:, None] + floors)
            logits, alpha = np.log(odds.sum(0)), odds / odds.sum(0)
        assert output.log_odds[n].numpy() == pytest.approx(logits, abs=1e-5)
        assert output.attention[n, : len(y)].numpy() == pytest.approx(alpha, abs=1e-5)


@pytest.mark.parametrize("attend_to_latest", [True, False])
@pytest.mark.parametrize("kind", ["location", "general", "concat", "uniform"])
def test_dipole_follows_the_papers_equations(kind, attend_to_latest):
    network = Dipole(
        DipoleShape(width=3, pooling="states", attention=kind, attend_to_latest=attend_to_latest), n_nodes=5, n_labels=2
    )
    w = numbers(network)
    score = {
        "location": lambda _, h: dense(w, "location", h).item(),
        "general": lambda latest, h: h @ w["general.weight"] @ latest,
        "concat": lambda latest, h: additive(w, "concat", latest, h),
        "uniform": lambda *_: 0.0,
    }[kind]
    output = run(network)
    for n, (start, end) in enumerate(PREFIXES):
        _, h = dipole_states(w, VISITS[start:end])
        attended = h if attend_to_latest else h[:-1]
        alpha = softmax([score(h[-1], state) for state in attended])
        state = np.tanh(dense(w, "combine", np.concatenate([alpha @ attended, h[-1]])))
        assert output.log_odds[n].numpy() == pytest.approx(dense(w, "output", state), abs=1e-5)
        assert output.attention[n, :, 0].tolist() == pytest.approx([*alpha, *[0] * (4 - len(alpha))], abs=1e-5)


@pytest.mark.parametrize(("kind", "bound"), [("learned", 0), ("learned", 1.5), ("uniform", 1.5)])
def test_gram_follows_its_equations(kind, bound):
    network = Gram(GramShape(width=3, attention=kind, score_bound=bound), n_nodes=5, n_labels=2)
    w = numbers(network)
    e = w["nodes.weight"]
    scores = [[additive(w, "score", e[line[0]], e[j]) if kind == "learned" else 0 for j in line] for line in LINEAGES]
    a = [softmax(bound * np.tanh(own) if bound else own) for own in scores]
    g = np.array([weights @ e[line] for weights, line in zip(a, LINEAGES, strict=True)])
    attention = network.embed(lineage_tensors(Ragged.from_lists(LINEAGES))).attention
    assert attention.numpy() == pytest.approx(np.concatenate(a), abs=1e-6)
    for log_odds, (start, end) in zip(run(network).log_odds, PREFIXES, strict=True):
        state = gru(w, "gru", [np.tanh(g[visit].sum(0)) for visit in VISITS[start:end]])[-1]
        assert log_odds.numpy() == pytest.approx(dense(w, "output", state), abs=1e-5)


def test_the_recurrence_term_counts_visits_inside_the_prefix():
    network = Gram(GramShape(width=3), n_nodes=5, n_labels=2)
    w = numbers(network)
    term = run(network, np.array([1, 1, -1])).log_odds - run(network).log_odds
    features = np.array([[1, 1, 0, 1], [1, 2 / 3, np.log(2), 1], [1, 3 / 4, np.log(3), 1], [1, 1, np.log(2), 1]])
    assert term[:, 0].tolist() == [0] * 4
    expected = features @ (FAST_GAIN * w["shared_recurrence"] + w["label_recurrence"][1])
    assert term[:, 1].numpy() == pytest.approx(expected, abs=1e-5)


def test_the_papers_softmax_output_sums_to_one():
    network = Gram(GramShape(width=3, output="softmax"), n_nodes=5, n_labels=4)
    numbers(network)
    assert sigmoid(run(network).log_odds.numpy()).sum(1) == pytest.approx(1, abs=1e-5)
