from types import SimpleNamespace

import numpy as np
import pytest

from heedful.explain import faithfulness
from heedful.explain.messages import Response
from heedful.explain.overall import effects_in, largest_mean_effects
from heedful.explain.scorer import Attended
from heedful.tasks.diagnoses.value_bands import by_value, its_mean

WORTH = np.array([0.5, 0.2, 0.1, 0.0, -0.4])


def measured(monkeypatch, attention, n_requests=60):
    """A model whose score is the sum of its kept inputs' worth."""
    monkeypatch.setattr(faithfulness, "attended_in", lambda *_: Attended("visit", attention, lambda keep: keep @ WORTH))
    return faithfulness.measure_faithfulness(SimpleNamespace(), range(n_requests))


def test_attention_that_follows_effects_beats_chance(monkeypatch):
    result = measured(monkeypatch, WORTH + 1)
    assert dict(result.by["attention"]) == pytest.approx(
        {"comprehensiveness": 0.5, "sufficiency": -0.1, "movement": 0.5}
    )
    assert result.by["effect"] == result.by["attention"]
    assert result.by["random"].comprehensiveness == pytest.approx(WORTH.mean(), abs=0.04)
    assert (result.rank_correlation, result.raised_share, result.beats_chance) == (pytest.approx(1), 0, True)


def test_attention_on_what_lowers_the_score_is_said_to_be_so(monkeypatch):
    result = measured(monkeypatch, 1 - WORTH)
    assert (result.rank_correlation, result.raised_share, result.beats_chance) == (pytest.approx(-1), 1, False)
    assert "up or down" in result.verdict


def test_flat_attention_earns_nothing_from_the_order_of_inputs(monkeypatch):
    result = measured(monkeypatch, np.ones(5))
    assert (result.rank_correlation, result.beats_chance) == (None, False)


def test_too_few_requests_give_no_grade(monkeypatch):
    assert measured(monkeypatch, WORTH, n_requests=3) is None


def test_mean_effects_are_ranked_by_size_and_need_three_requests():
    def response(**effects):
        evidence = [{"kind": "code", "id": code, "name": code, "effect": effect} for code, effect in effects.items()]
        prediction = {
            "label": "x",
            "name": "X",
            "score": 1,
            "evidence": [{"kind": "visit", "effect": 9, "parts": evidence}],
        }
        return Response(id=None, model={"name": "m", "version": 1}, predictions=[prediction], ignored=[])

    responses = [response(a=0.1, b=-0.5, c=0, rare=9), response(a=0.2, b=-0.5, c=0), response(a=0.6, b=-0.5, c=0)]
    table = largest_mean_effects(effects_in(responses), top=2)
    assert table[["input", "mean_effect", "requests"]].to_numpy().tolist() == [
        ["b", -0.5, 3],
        ["a", pytest.approx(0.3), 3],
    ]
    assert largest_mean_effects(effects_in([response(a=1)]), top=2).empty
    assert largest_mean_effects(effects_in([]), top=2).empty


def test_an_attributes_values_and_bands_do_not_cancel():
    def response(age):
        shown = {"age": (age, age - 45), "sex": ("fm"[age % 2], age % 2 - 0.5)}
        evidence = [{"kind": "attribute", "id": a, "name": f"{a}: {v}", "effect": e} for a, (v, e) in shown.items()]
        prediction = {"label": "x", "name": "X", "score": 1, "evidence": evidence}
        return Response(id=None, model={"name": "m", "version": 1}, predictions=[prediction], ignored=[])

    effects = effects_in(map(response, range(40, 52)))
    table = largest_mean_effects(by_value(effects, ["age"]), top=9)
    assert dict(zip(table["input_name"], table["mean_effect"], strict=True)) == {
        "age: 40 to 42": -4,
        "age: 43 to 45": -1,
        "age: 46 to 48": 2,
        "age: 49 to 51": 5,
        "sex: f": -0.5,
        "sex: m": 0.5,
    }
    assert set(by_value(effects, ["age"], its_mean)["input"]) == {
        *(f"age: around {mean}" for mean in (41, 44, 47, 50)),
        *("sex: f", "sex: m"),
    }
