"""The equations in the docstrings, worked in NumPy."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from heedful.models.crsum import REACH, Crsum, CrsumShape, Neighbourhoods
from heedful.models.dadm import Articles, Dadm, DadmShape
from heedful.models.han import LEAST_TIE, Documents, Han, HanShape, place_codes
from heedful.models.sentence_encoder import SentenceEncoder, Sentences, TextShape, Words, read_both_ways


def shaken(network):
    torch.manual_seed(0)
    network.eval().requires_grad_(False)
    for weights in network.parameters():
        weights += 0.05 * torch.randn_like(weights)
    return network, {name: own.double().numpy() for name, own in network.state_dict().items()}


def bounded(logits):
    return 8 * np.tanh(logits / 8)


def sentences(count, n_targets=2):
    return Sentences(torch.randn(count, 4), 0.2 * torch.randn(count, n_targets), 1 + torch.rand(count))


def label_scores(w, states, linear):
    scales = np.exp(10 * w["labels.shared"][0] + w["labels.scales"])
    return states @ w["labels.own.weight"].T + linear * scales


def test_sources_are_mixed_and_words_attended_to():
    encoder, w = shaken(SentenceEncoder(TextShape(width=4, context="none"), 5, [3]))
    rows, owners = torch.tensor([1, 0, 4]), torch.tensor([0, 0, 2])
    words = Words(rows, torch.randn(3, 3), torch.randn(3, 2, 2), torch.randn(3), owners, torch.tensor([2, 0, 1]))
    projected = words.pretrained.numpy() @ w["projections.0.weight"].T + w["projections.0.bias"]
    vectors = np.stack([w["learnt.weight"][rows], 0.3 * projected], 1)
    sources = softmax(vectors @ w["source_query.weight"][0] + 10 * w["source_bias"], 1)[..., None]
    states, linear = (sources * vectors).sum(1), 2 * (sources * words.linear.numpy()).sum(1)
    logits = np.tanh(states @ w["score.0.weight"].T + w["score.0.bias"]) @ w["score.2.weight"][0]
    logits += 10 * w["priors"] @ [words.rarity.numpy(), np.log((linear**2).sum(1) + 0.1) / 2]
    weights, gated = softmax(bounded(logits[:2])), linear * (1 + states @ w["gate.weight"].T)
    found = encoder(words).sentences
    assert found.states.numpy() == pytest.approx(np.array([weights @ states[:2], [0] * 4, states[2]]), abs=1e-5)
    assert found.linear.numpy() == pytest.approx(np.array([weights @ gated[:2], [0, 0], gated[2]]), abs=1e-5)


def test_a_gru_reads_each_sequence_by_itself():
    gru, values = torch.nn.GRU(3, 2, bidirectional=True), torch.randn(6, 3)
    alone = torch.cat([gru(own)[0] for own in values.split([1, 3, 2])])
    assert torch.allclose(read_both_ways(gru, values, torch.tensor([1, 0, 3, 2])), alone, atol=1e-6)


def test_han_gives_each_label_its_own_attention():
    (han, w), given, order = shaken(Han(HanShape(width=4), 5, [], 2, 2)), sentences(3), torch.arange(3)
    states, linear, mass = (own.numpy() for own in given)
    values, (tie, power) = label_scores(w, states, linear), 10 * w["terms"]
    queries = np.tanh(states @ w["keys.weight"].T + w["keys.bias"]) @ w["queries.weight"].T
    places = bounded(10 * (w["places"][:3] + w["places"][4:7][::-1]))
    logits = bounded(queries + (LEAST_TIE + abs(tie)) * values) + (power * np.log(mass + 0.01) + places)[:, None]
    pooled = han.pool(given, Documents(order, torch.tensor([0, 3]), place_codes(order, 2 - order)))
    assert pooled.attention().numpy() == pytest.approx(softmax(logits, 0), abs=1e-5)
    sums, (knee, gain) = (softmax(logits, 0) * values).sum(0), np.exp(10 * w["squash"])
    assert pooled.logits[0].numpy() == pytest.approx(
        w["labels.shift"] + gain * knee * np.arcsinh(sums / knee), abs=1e-5
    )


def test_dadm_prefers_recent_days_as_fast_as_the_category_goes_stale():
    (dadm, w), given = shaken(Dadm(DadmShape(width=4, plain_terms=False), 5, [], 2, 2, 3)), sentences(2)
    states, linear, mass = (own.numpy() for own in given)
    article = np.r_[states.max(0), w["categories.weight"][2]]
    staleness = np.log1p(np.exp(1 + 10 * w["staleness"][2]))
    attention = softmax(w["queries.weight"] @ article + w["queries.bias"] - staleness * np.array([2, 1, 0, 6, 5, 4, 3]))
    shared = w["labels.shift"] + label_scores(w, article, mass @ linear / (mass.sum() + 1))
    own = (w["days.weight"] @ article + w["days.bias"]).reshape(7, 2)
    found = dadm.predictors(given, Articles(*map(torch.tensor, ([0, 1], [0, 2], [1], [2], [-1]))))
    assert found.attention[0].numpy() == pytest.approx(attention, abs=1e-5)
    assert found.mixed()[0].numpy() == pytest.approx(shared + attention @ own, abs=1e-5)


def test_crsum_attends_to_the_sentences_before_and_after():
    (crsum, w), given = shaken(Crsum(CrsumShape(width=4, surface_features=False), 5, [])), sentences(4, 1)
    states, neighbours = given.states.numpy(), torch.full((1, 2 * REACH), -1)
    neighbours[0, REACH - 1 : REACH + 2] = torch.tensor([0, 2, 3])
    units = states / np.linalg.norm(states, axis=1, keepdims=True)
    cosines = units[[0, 2, 3]] @ units[1]
    weights = softmax(10 * (w["likeness"][0] * cosines + w["distances"][REACH - 1 : REACH + 2]))
    plain = np.r_[given.linear[1].numpy(), weights[0] * cosines[0], weights[1:] @ cosines[1:]]
    inputs = np.r_[states[1], weights[0] * states[0], weights[1:] @ states[2:], plain]
    hidden = np.tanh(w["hidden.weight"] @ inputs + w["hidden.bias"])
    expected = plain[0] + w["out.weight"] @ hidden + w["out.bias"] + 10 * w["direct.weight"] @ plain
    one = torch.tensor([1])
    found = crsum.worths(given, Neighbourhoods(one, neighbours, torch.rand(1, 2 * REACH), one, one, one.float()))
    assert found.scores.numpy() == pytest.approx(expected, abs=1e-5)
