"""The decoder and its five attentions, against their equations for one source at a time."""

import re
from itertools import product

import numpy as np
import pytest
import torch

from heedful.features.splits import Part
from heedful.models.bahdanau import Bahdanau, BahdanauShape, SourceWords
from heedful.models.beam_search import Search, beam_search
from heedful.models.decoder import END, RARE, Decoder, Scored, Written, rows_of
from heedful.models.logwriter import Logwriter, LogwriterShape, ValueMemory
from heedful.models.luong import Luong, LuongShape
from heedful.models.recurrent import BidirectionalGru, BothWays
from heedful.models.sat import Regions, Sat, SatShape
from heedful.ragged import Ragged
from heedful.tasks.texts.bounds import Bounds
from tests.contract import titles
from tests.helpers import created

WIDTH = 8


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def close(ours, theirs):
    return torch.allclose(ours, theirs, atol=1e-5)


def additive(score, query, keys):
    return (torch.tanh(score.query(query) + keys @ score.key.weight.T) @ score.v.weight[0]).softmax(-1)


def sentence(length):
    rows = torch.arange(length)
    return SourceWords(
        BothWays.of(np.array([0, length])), rows % 3, rows % 3, torch.arange(length + 1), rows, rows[None]
    )


def search_of(width, penalty, longest):
    repeats = Bounds.fit(Ragged.from_lists([[1, 2, 3]])).repeats
    return Search(width, penalty, torch.tensor([longest]), torch.from_numpy(repeats)[None])


def decoder_of(n_words, can_copy=True):
    return Decoder(Bahdanau(BahdanauShape(width=WIDTH), 2, 2), n_words, can_copy).eval().requires_grad_(False)


def test_the_bidirectional_gru_is_torchs():
    ours, theirs, table = BidirectionalGru(3, 4), torch.nn.GRU(3, 2, bidirectional=True), torch.randn(7, 3)
    for own, weights in zip(ours.parameters(), theirs.parameters(), strict=True):
        own.data = weights.data
    assert close(
        ours(table, BothWays.of(np.array([0, 2, 2, 7]))), torch.cat([theirs(table[:2])[0], theirs(table[2:])[0]])
    )


def test_bahdanau_attends_from_the_previous_state_and_mixes_in_copies():
    decoder, copies, text = decoder_of(3), torch.tensor([[7, 3, 7, 8]]), [3, 7, RARE, END]
    decoder.n_rare.fill_(10)
    scored = decoder(sentence(4), Written(torch.tensor([0]), torch.tensor([text]), copies))
    states = decoder.encoder(sentence(4)).values[0]
    state, before = decoder.first(states.mean(0)).tanh(), END
    for step, word in enumerate(text):
        vector = decoder.words.weight[before] * WIDTH**0.5
        context = (weights := additive(decoder.encoder.score, state, states)) @ states
        state = decoder.unit(torch.cat([vector, context]), state)
        output, before = decoder.readout(torch.cat([state, context, vector])).tanh(), RARE if word == 7 else word
        chance, gate = (
            decoder.words(output).softmax(0)[before] / (10 if before == RARE else 1),
            (decoder.gate(output) - 2).sigmoid(),
        )
        assert close(scored.weights[0, step], weights)
        assert close(scored.terms[0, step].exp(), (1 - gate) * chance + gate * weights[copies[0] == word].sum())


@pytest.mark.parametrize(
    ("score", "attention"), list(product(("dot", "general", "concat"), ("global", "monotonic", "predictive")))
)
def test_luongs_scores_and_windows(score, attention):
    luong = Luong(LuongShape(width=WIDTH, score=score, attention=attention, reach=2), 2, 2).eval()
    memory, query, places = luong(sentence(9)), torch.randn(1, WIDTH), torch.arange(9)
    states = memory.values[0]
    if score == "concat":
        weights = additive(luong.concat, query[0], states)
    else:
        weights = ((states if score == "dot" else states @ luong.general.weight.T) @ query[0] / WIDTH**0.5).softmax(0)
    if attention != "global":
        distances = places - (6 if attention == "monotonic" else 8 * luong.place(query[0]).sigmoid())
        weights = weights * (distances.abs() <= 2) / weights[distances.abs() <= 2].sum()
        weights = weights * (-(distances**2) / 2).exp() if attention == "predictive" else weights
    found = luong.attend(memory, query, 6)
    assert close(found.weights[0], weights) and close(found.vector[0], weights @ states)


@pytest.mark.parametrize("feeds", [True, False])
def test_only_input_feeding_carries_attention_to_the_next_state(feeds):
    decoder = Decoder(Luong(LuongShape(width=WIDTH, input_feeding=feeds), 2, 2), 3).eval()
    state, word = decoder.start(memory := decoder.encoder(sentence(3))), torch.randn(1, WIDTH)
    first, second = (decoder.step(memory, state._replace(output=own), word, 1)[0] for own in torch.randn(2, 1, WIDTH))
    assert close(first.hidden, second.hidden) != feeds


def test_avas_word_attention_guides_that_on_characters():
    model, rng = created("ava", titles.generate(True), width=12)[0], np.random.default_rng(0)
    ava, step = model.build().encoder.eval(), model.collate(model.plan(Part.TRAINING, rng)[0], rng)
    memory, query = rows_of(ava(step.sources), torch.tensor([1])), torch.randn(1, 12)
    found, is_real, score = ava.attend(memory, query, 0), memory.owners[0] >= 0, ava.character_score
    context = (on_words := additive(ava.score, query[0], memory.values[0])) @ memory.values[0]
    owners = step.sources.owners[1, is_real] - step.sources.owners[1, 0]
    keys = score.key(characters := memory.characters[0, is_real]) + ava.word_key(memory.values[0, owners])
    weights = (torch.tanh(score.query(torch.cat([query[0], context])) + keys) @ score.v.weight[0]).softmax(0)
    weights = weights * on_words[owners] / (weights @ on_words[owners])
    assert close(found.inner[0, is_real], weights)
    assert close(found.vector[0], context + ava.to_context(weights @ characters))


def test_hard_attention_draws_in_training_and_takes_the_likeliest_region_in_use():
    sat = Sat(SatShape(width=WIDTH, attention="hard", dropout=0, source_dropout=0), 5, 3)
    regions, query = (
        Regions(9 * torch.randn(1, 5, 3).expand(8_000, -1, -1), torch.ones(8_000, 5, dtype=bool)),
        torch.randn(WIDTH),
    )
    memory = sat(regions)
    drawn, chances = (
        sat.attend(memory, query.expand(8_000, -1), 0).weights,
        additive(sat.score, query, memory.values[0]),
    )
    assert set(drawn[memory.is_hard[:, 0]].unique().tolist()) == {0, 1}
    assert torch.allclose(drawn[memory.is_hard[:, 0]].mean(0), chances, atol=0.03)
    found = sat.eval().attend(sat(regions), query.expand(8_000, -1), 0)
    assert (found.weights[:, chances.argmax()] == 1).all()
    assert close(found.vector[0], 2 * sat.gate(query).sigmoid() * memory.values[0, chances.argmax()])


def test_reinforce_favours_the_region_after_which_the_word_was_likelier():
    logits = torch.zeros(2, requires_grad=True)
    scored = Scored(torch.tensor([[-1.0], [-3.0]]), torch.eye(2)[:, None], logits.softmax(0).expand(2, 1, 2))
    Sat(SatShape(attention="hard"), 2, 3).penalty(scored, torch.ones(2, 1, dtype=bool)).sum().backward()
    assert logits.grad[0] < 0 < logits.grad[1]


def test_the_doubly_stochastic_penalty_is_the_papers_less_a_constant():
    weights = torch.randn(2, 3, 5).softmax(2)
    ours = Sat(SatShape(penalty=1), 5, 3).penalty(Scored(None, weights, None), torch.ones(2, 3, dtype=bool))
    assert close(ours.diff(), (1 - weights.sum(1)).square().sum(1).diff())


def test_logwriter_attends_within_each_channel_and_then_among_them():
    writer, values, query = (
        Logwriter(LogwriterShape(width=WIDTH), 3, 1, 1),
        torch.randn(1, 3, 4, WIDTH),
        torch.randn(WIDTH),
    )
    unusual = torch.rand(1, 3, 4)
    mask = torch.arange(4) < torch.tensor([[[4], [2], [0]]])
    found = writer.attend(ValueMemory(values, mask, writer.value_score.key(values), unusual), query[None], 0)
    channels = torch.stack(
        [
            (additive(writer.value_score, query, own).log() + prior).softmax(0) @ own
            for own, prior in ((values[0, 0], unusual[0, 0]), (values[0, 1, :2], unusual[0, 1, :2]))
        ]
    )
    weights = additive(writer.channel_score, query, channels)
    assert close(found.weights[0], torch.cat([weights, torch.zeros(1)])) and close(found.vector[0], weights @ channels)


def test_what_can_be_written_and_the_rare_words_add_up_to_one():
    decoder, output, weights = decoder_of(3), torch.randn(1, WIDTH), torch.tensor([[0.1, 0.2, 0.3, 0.4, 0]])
    decoder.n_rare.fill_(2)  # so they are just the source's two
    terms, words = decoder.next_words(output, weights, torch.tensor([[7, 3, 7, 8, -1]]))
    assert sorted(words[terms.isfinite()].tolist()) == [END, 2, 3, 4, 7, 8]
    assert close(terms.exp().sum(), torch.tensor(1.0))


@pytest.mark.parametrize("penalty", [0, 1])
def test_a_wide_beam_finds_the_best_of_all_texts(penalty):
    decoder, copies = decoder_of(2), torch.tensor([[6, 2, 6]])
    every = [list(own) for n in (1, 2, 3) for own in product((2, 3, 6), repeat=n) if own != own[:1] * 3]
    words = torch.tensor([[*own, END, -1, -1][:4] for own in every])
    scores = decoder(sentence(3), Written(0 * words[:, 0], words, copies)).terms.sum(1)
    merits = scores / (words >= 0).sum(1) ** penalty
    (found,) = beam_search(decoder, sentence(3), copies, search_of(40, penalty, 3), lambda: None)
    assert found == [every[n] for n in merits.argsort(descending=True) if scores[n] <= scores[merits.argmax()]]


def test_a_decoder_that_would_go_on_for_ever_ends_and_does_not_loop():
    decoder = decoder_of(3, can_copy=False)
    decoder.words.bias += torch.tensor([-50, 50, 20, 10, 0])
    (texts,) = beam_search(decoder, sentence(3), torch.zeros(1, 0, dtype=int), search_of(2, 1, 60), lambda: None)
    text = "".join(map(str, texts[0]))
    assert len(text) <= 60 and set(text) <= set("234") and len(text) > 20
    assert not re.search(r"(.{1,3})\1\1|(.{4,})\2|(.{5}).*\3", text)
