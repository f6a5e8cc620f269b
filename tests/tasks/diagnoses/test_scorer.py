import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError
from heedful.tasks.diagnoses import sample
from tests.helpers import quickly_trained, reasons_of, scores_of
from tests.test_stored_formats import BUNDLES

pytestmark = pytest.mark.xdist_group("gram")


@pytest.fixture
def gram(trained):
    return trained("gram").predictor


def history(*visits):
    return {"history": [{"codes": codes.split()} for codes in visits], "candidates": ["CCS:108"]}


def test_effects_point_at_the_planted_cause(gram):
    (prediction,) = gram.predict(history("401.9 410.71", "K21.9")).predictions
    leader = max((code for visit in prediction.evidence for code in visit.parts), key=lambda code: code.effect)
    assert (leader.input, leader.name) == ("/history/0/codes/1", "Subendocardial infarction, initial episode of care")
    assert leader.effect > 0.3


def test_a_code_that_training_never_saw_is_understood_through_its_ancestors(gram):
    (unseen,), (unrelated,) = (gram.predict(history(code)).predictions for code in ("410.51", "401.9"))
    assert unseen.score > unrelated.score + 0.2
    itself, *ancestors = unseen.evidence[0].parts[0].parts
    assert (itself.id, itself.attention) == ("ICD9:410.51", 0)
    assert {"ICD9:410", "CCS:100"} <= {node.id for node in ancestors}


def test_nothing_usable_gives_base_rates_and_reasons(gram):
    visits = [{"codes": ["nonsense"]}, {"codes": ["I509"], "system": "icd9"}, {"codes": ["1"], "system": "snomed"}]
    empty, unknown = gram.predict([{"history": []}, {"history": [*visits, {"codes": ["O80"]}]}])
    assert scores_of(empty) == pytest.approx(scores_of(unknown))
    assert all(0.05 < prediction.score < 0.3 and prediction.evidence == [] for prediction in empty.predictions)
    assert [reason for pointer, reason in reasons_of(unknown).items() if "codes" in pointer] == [
        "not a known ICD-9 or ICD-10 code",
        "not a known ICD-9 code",
        "of a code system that this model was not trained on",
        "not seen in training",
    ]


def test_a_repeated_code_does_not_replace_a_removed_one(gram):
    response = gram.predict({**history("410.71 41071 311"), "without": ["/history/0/codes/0"]})
    assert reasons_of(response) == {"/history/0/codes/1": "repeated"}
    assert scores_of(response) == pytest.approx(scores_of(gram.predict(history("311"))))


def test_a_visit_beyond_the_window_does_not_replace_a_removed_one(gram):
    response = gram.predict({**history("410.71", *["311"] * 50), "without": ["/history/50"]})
    assert reasons_of(response) == {"/history/0": "beyond the history window of 50"}
    assert scores_of(response) == pytest.approx(scores_of(gram.predict(history(*["311"] * 49))))


def test_times_order_a_history_and_recent_follows_it(gram):
    late, early = {"codes": ["311"], "time": "2020-03-01"}, {"codes": ["410.71"], "time": "2020-01-01T10:00:00+02:00"}
    same = [history() | fields for fields in ({"history": [early, late]}, {"history": [late, early]})]
    same.append(history() | {"history": [early], "recent": [late]})
    first, *others = map(scores_of, gram.predict(same))
    assert others == [pytest.approx(first)] * 2
    swapped = [late | {"time": early["time"]}, early | {"time": late["time"]}]
    assert first != pytest.approx(scores_of(gram.predict(history() | {"history": swapped})))


def test_candidates_exclude_k_and_explain_top(gram):
    labels = {"candidates": ["CCS:98", "CCS:108", "CCS:108", "nope", "CCS:122"], "exclude": ["CCS:122"]}
    response = gram.predict({**history("410.71"), **labels, "k": 99, "explain_top": 1})
    assert [(p.label, bool(p.evidence)) for p in response.predictions] == [("CCS:108", True), ("CCS:98", False)]
    assert reasons_of(response) == {"/candidates/2": "repeated", "/candidates/3": "not one that this model can predict"}


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({}, "/history"),
        ({"history": [{"codes": [4280]}]}, "/history/0/codes/0"),
        ({"history": [{"codes": ["E030"]}]}, "/history/0/codes/0"),
        ({"history": [{"codes": [], "time": "03/04/2020"}]}, "/history/0/time"),
        ({"history": [{"codes": [], "time": True}]}, "/history/0/time"),
        ({"history": [{"codes": [], "time": 1}, {"codes": []}, {"codes": [], "time": 0}]}, "/history/1/time"),
        ({"history": [{"codes": [], "time": 1}, {"codes": [], "time": "2020-01-01"}]}, "/history/1/time"),
        ({"history": [], "user_id": "u"}, "/user_id"),
        ({"history": [], "model": "other"}, "/model"),
    ],
)
def test_a_refusal_names_the_field(gram, request_, field):
    with pytest.raises(RequestError) as error:
        gram.predict(request_)
    assert error.value.field == field


def test_a_model_of_one_system_settles_a_code_of_both():
    visits = sample.generate(100)["visits"].query("system == 'icd9'")
    _, predictor = quickly_trained("gram", pd.concat([visits, visits.assign(code="E030")]))
    codes = predictor.predict({"history": [{"codes": ["E030", "I50.9"]}]}).predictions[0].evidence[0].parts
    assert [code.id for code in codes] == ["ICD9:E030", "ICD10:I50.9"]


@pytest.mark.parametrize("times", [[26670708], [20010101, 22410101], ["26670708", "300000000"]])
def test_a_number_that_looks_like_a_date_is_a_number_to_a_model_without_dates(times):
    predictor = heedful.load(BUNDLES / "format-1" / "gram")
    visits = [{"codes": [code]} for code in ("I21.4", "I10")[: len(times)]]
    timed = [visit | {"time": time} for visit, time in zip(visits, times, strict=True)]
    assert scores_of(predictor.predict({"history": timed[::-1]})) == scores_of(predictor.predict({"history": visits}))
