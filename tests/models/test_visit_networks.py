import numpy as np
import pytest
import torch
from scipy.special import erf

from heedful.models.attention import FAST_GAIN
from heedful.models.dipole import Dipole, DipoleShape
from heedful.models.ensemble import Ensemble
from heedful.models.gram import Gram, GramShape
from heedful.models.series import SeriesBatch, SeriesEmbedding, SeriesLayout
from heedful.models.transformer import Transformer, TransformerShape
from heedful.models.visits import AttributeLayout, AttributeTerms, PatientBatch
from heedful.ragged import Ragged
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.batches import lineage_tensors, visit_batch
from heedful.tasks.diagnoses.histories import Histories
from tests.models.reference import additive, dense, gru, numbers, sigmoid, softmax

LINEAGES = [[0, 3, 4], [1, 3], [2]]
VISITS = [[0, 1], [2], [0], [1, 2]]
PREFIXES = [(0, 1), (0, 3), (0, 4), (2, 4)]
NO_LABELS = np.full(3, -1)


def run(network, code_labels=NO_LABELS, by_visit=False, series=None):
    """Attention comes back as examples x visits x labels."""
    starts, ends = np.array(PREFIXES).T
    histories = Histories(Ragged.from_lists(VISITS), starts, ends, np.zeros((4, 1)), np.arange(4))
    batch = visit_batch(histories, code_labels, Attributes(), True, by_visit)
    output = network(lineage_tensors(Ragged.from_lists(LINEAGES)), PatientBatch(4, torch.arange(4), batch, series))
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


LAYOUT = SeriesLayout(n_names=2, n_figures=2, n_texts=1)
FIGURES = torch.tensor([[0.0, 0.8], [0.5, torch.nan], [1.0, 0.31]])
SERIES = SeriesBatch(torch.tensor([1, 1, 3]), torch.tensor([0, 1, 1]), FIGURES, torch.tensor([[0.0], [1.0], [0.0]]))


def test_a_series_is_a_sum_of_bent_lines_that_are_zero_in_the_middle():
    w = numbers(embedding := SeriesEmbedding(LAYOUT, 3))
    for vector, name, figures, texts in zip(embedding(SERIES), *(part.numpy() for part in SERIES[1:]), strict=True):
        ramps = np.clip(8 * np.nan_to_num(figures, nan=0.5)[:, None] - np.arange(8), 0, 1) - (np.arange(8) < 4)
        expected = np.einsum("sk,skd->d", ramps, w["slopes"][name]) + np.append(1, texts) @ w["flags"][name]
        assert vector.numpy() == pytest.approx(expected, abs=1e-5)


def attended(w, x, heads=2):
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    normal = normal * w["blocks.0.norm.weight"] + w["blocks.0.norm.bias"]
    parts = (
        *np.hsplit(normal @ w["blocks.0.project.weight"].T + w["blocks.0.project.bias"], 2),
        x @ w["blocks.0.values.weight"].T,
    )
    met = [
        np.array([softmax(k @ own / np.sqrt(len(own))) @ v for own in q])
        for q, k, v in zip(*(np.hsplit(part, heads) for part in parts), strict=True)
    ]
    z = x + np.hstack(met) @ w["blocks.0.merge.weight"].T
    inner = z @ w["blocks.0.feed_forward.0.weight"].T + w["blocks.0.feed_forward.0.bias"]
    return z + (inner * (1 + erf(inner / np.sqrt(2))) / 2) @ w["blocks.0.feed_forward.3.weight"].T


def test_the_transformer_follows_its_equations():
    network = Transformer(TransformerShape(width=4, heads=2), n_nodes=5, n_labels=2, series=LAYOUT)
    numbers(network)
    for weights in (network.decay, network.floor, network.label_floors):
        weights.zero_()
    w = {name: weights.double().numpy() for name, weights in network.state_dict().items()}
    output, series = run(network, by_visit=True, series=SERIES), network.series(SERIES).numpy()
    for n, (start, end) in enumerate(PREFIXES):
        counts = [
            np.bincount([node for code in visit for node in LINEAGES[code]], minlength=5) for visit in VISITS[start:end]
        ]
        v, back = np.maximum(0, counts @ w["nodes.weight"] + w["visit_bias"]), np.arange(end - start, 0, -1)
        x = np.vstack([v + w["places.weight"][(2 * np.log2(back)).astype(int)], series[SERIES.examples.numpy() == n]])
        z = attended(w, x)
        g, r = np.exp(np.tanh([dense(w, "score", own).item() for own in z[: len(v)]])), back**-2.0
        odds = np.exp([dense(w, "output", own) for own in v]) * (g * r.sum() / (g @ r) * (r + np.exp(-2.5)))[:, None]
        votes = 0.1 * z[len(v) :] @ w["votes.weight"].T
        assert output.log_odds[n].numpy() == pytest.approx(np.log(odds.sum(0)) + votes.sum(0), abs=1e-4)
        assert output.attention[n, : len(v)].numpy() == pytest.approx(odds / odds.sum(0), abs=1e-4)


def test_an_ensembles_risk_is_the_mean_of_its_members():
    members = [Gram(GramShape(width=3), n_nodes=5, n_labels=2) for _ in range(3)]
    numbers(ensemble := Ensemble(members))
    risks = np.array([sigmoid(run(member).log_odds.numpy()) for member in members])
    assert np.ptp(risks, 0).max() > 0.1
    assert sigmoid(run(ensemble).log_odds.numpy()) == pytest.approx(risks.mean(0), abs=1e-5)


def test_attributes_interact_in_pairs_and_never_with_themselves():
    layout = AttributeLayout(torch.tensor([0, 0, 1]), torch.zeros(3), torch.zeros(2))
    w = numbers(terms := AttributeTerms(layout, GramShape(interactions=2), n_labels=1))["factors"]
    first, second, count = np.array([0.5, -1]) @ w[:2], 2 * w[2], w[3:5].sum(0)
    found = terms.with_interactions(torch.tensor([[0.5, -1, 2], [0.5, -1, 0]]), torch.tensor([2, 0]))[:, 3:].numpy()
    assert found == pytest.approx(np.array([first * second + (first + second) * count, [0, 0]]), abs=1e-5)
