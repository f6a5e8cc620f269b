import numpy as np
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.explain.reasons import Chooser, Topic
from heedful.tasks.recommendations import sample as shop
from heedful.tasks.recommendations.topics import series_of
from tests.contract import hospital
from tests.helpers import quickly_trained, scores_of, table

DIABETIC = [
    {"codes": ["250.40", "401.9"]},
    {"codes": ["E11.21"]},
    {"codes": ["E11.22", "E11.40"]},
    {"codes": ["K21.9"]},
]
OUTCOMES = {"labels": "outcomes", "attributes": "age,discharge"}
LABELS = table("""
    column,value,label
    Discharge,,Discharged to {}
    discharge,HOSPICE,a hospice
    age,,{} year(s) old
    code,CCS:108,A weak heart
    ward,,Not an attribute
""")


def every_topic(predictor, request):
    (prediction,) = predictor.predict(request | {"k": 1}).predictions
    evidence = [node.model_dump() for node in prediction.evidence]
    return {topic.text for topic in predictor.scorer.topics(evidence, [prediction.label])}


@pytest.mark.xdist_group("gram")
def test_a_condition_is_gathered_across_visits_codes_and_revisions(trained):
    (kidneys,) = trained("gram").predictor.predict({"history": DIABETIC, "candidates": ["N18.9"]}).predictions
    first = kidneys.reasons[0]
    assert first.text == "Type 2 diabetes mellitus with diabetic neuropathy and related codes, in 3 of 4 visits"
    assert first.inputs == ["/history/0/codes/0", "/history/1/codes/0", "/history/2/codes/0", "/history/2/codes/1"]
    assert first.effect > 2 * max(code.effect for visit in kidneys.evidence for code in visit.parts)


@pytest.mark.xdist_group("gram")
@pytest.mark.parametrize(
    ("codes", "texts"),
    [
        (["305.1"], {"Tobacco use disorder"}),
        (["428.22", "I50.9"], {"Heart failure, in 2 of 2 visits"}),
        (
            ["E11.9", "250.60", "E11.9"],
            {"Type 2 diabetes mellitus without complications and related codes, in 3 of 3 visits"},
        ),
        (["305.1", "305.60"], {"Tobacco use disorder, in 1 of 2 visits", "Cocaine abuse, in 1 of 2 visits"}),
        (["I10"] * 60, {"Essential (primary) hypertension, in 50 of the last 50 visits"}),
    ],
)
def test_a_conditions_name_is_true_of_all_its_codes(trained, codes, texts):
    assert every_topic(trained("gram").predictor, {"history": [{"codes": [code]} for code in codes]}) == texts


@pytest.mark.xdist_group("gram")
def test_one_pointer_stands_for_many_inputs(trained):
    gram = trained("gram").predictor
    request = {"history": DIABETIC * 12, "candidates": ["N18.9"], "explain": "reasons", "without": ["/history/1"]}
    (kidneys,) = gram.predict(request).predictions
    assert len(kidneys.model_dump_json()) < 2048
    (pointer,) = kidneys.reasons[0].inputs
    others = [{"codes": [code for code in visit["codes"] if code in ("401.9", "K21.9")]} for visit in DIABETIC * 12]
    named, deleted = gram.predict([request | {"without": ["/history/1", pointer]}, request | {"history": others}])
    assert scores_of(named) == pytest.approx(scores_of(deleted), abs=1e-5)
    assert kidneys.score - named.predictions[0].score == pytest.approx(kidneys.reasons[0].effect, abs=1e-5)
    with pytest.raises(RequestError, match="/without/0"):
        gram.predict(request | {"without": [pointer + "0"]})


def test_the_users_own_words_and_what_is_never_mentioned():
    data, request = hospital.generate(signal=True) | {"labels": LABELS}, hospital.PROBES[2]
    result, worded = quickly_trained("gram", data, **OUTCOMES)
    assert result.data.left_out["labels rows for a column or value that the model does not use"] == 1
    assert every_topic(worded, hospital.PROBES[1]) >= {"A weak heart", "81 years old", "Discharged to a hospice"}
    earlier = {"history": [{"attributes": {"age": 1}}, {"codes": ["I10"]}]}
    assert "1 year old, at an earlier visit" in every_topic(worded, earlier)
    said = every_topic(worded, request)
    gap = "A gap of 509 days between visits"
    about_heart_age_or_time = {"A weak heart, in 2 of 3 visits", "51 years old, most recently", gap}
    assert said >= {
        *about_heart_age_or_time,
        "2 earlier visits",
        "Non-ST elevation (NSTEMI) myocardial infarction, in 1 of 3 visits",
    }
    _, discreet = quickly_trained("gram", data, **OUTCOMES, not_in_reasons="Age,I50,time")
    assert every_topic(discreet, request) == said - about_heart_age_or_time
    assert scores_of(discreet.predict(request)) == scores_of(worded.predict(request))
    with pytest.raises(UserError, match="'aeg' is none"):
        heedful.check("gram", data, settings=OUTCOMES | {"not_in_reasons": "aeg"})


def test_another_table_called_labels_is_left_alone(tmp_path):
    for name, rows in hospital.generate(signal=True).items():
        rows.to_csv(tmp_path / f"{name.replace('outcomes', 'labels')}.csv", index=False)
    summary = heedful.check("gram", tmp_path, tables={"outcomes": tmp_path / "labels.csv"}, settings=OUTCOMES)
    assert "The table labels is not read: it lacks column or label." in summary.notes


@pytest.mark.parametrize("model", ["acf", "sasrec"])
def test_past_items_are_gathered_by_series_and_tag(model):
    data = shop.generate(60)
    data["items"].loc[[0, 4, 8], "title"] = ["Glow (1999)", "Glow 2 (2001)", "Glow III: Dimmer"]
    request = {"history": ["item-0", "item-1", "item-4"], "candidates": ["item-8"]}
    _, predictor = quickly_trained(model, data, verb="bought", not_in_reasons="chair")
    assert {text for text in every_topic(predictor, request) if "tagged" not in text or "lamp" in text} == {
        "Because you bought Glow (1999)",
        "Because you bought Glow 2 (2001)",
        "Because you bought Glow 2 (2001) and 1 more with Glow in the title",
        "Because you bought Glow 2 (2001) and 1 more tagged lamp",
    }


@pytest.mark.parametrize(
    "title", ["Alien (1979)", "Alien 3 (1992)", "Alien: Resurrection", "Alien, Part Two", "Alien and the Lost Moon"]
)
def test_a_titles_series(title):
    assert series_of(title) == "Alien"


def test_a_recommender_prefers_what_raises_one_item_more_than_the_others():
    topics = [Topic(name, name, [f"/{name}"]) for name in ("general", "first", "second", "against")]
    effects = np.array([[0.9, 0.9], [0.3, 0.0], [0.0, 0.2], [-2.0, 0.0]])

    def leading(contrast):
        return [
            [reason["text"] for reason in own]
            for own in Chooser(1, contrast).reasons(topics, effects[..., None], [0, 1], [[]] * 2)
        ]

    assert leading(contrast=True) == [["first"], ["second"]]
    assert leading(contrast=False) == [["against (lowers the score)"], ["general"]]


def test_a_recommender_varies_its_reasons_where_another_is_nearly_as_good():
    topics, effects = (
        [Topic(name, name, [f"/{name}"]) for name in "ab"],
        np.array([[1.0, 1, 1, 0], [0.5, 0.5, 0.1, 0.1]]),
    )
    assert [own[0]["text"] for own in Chooser(1, True).reasons(topics, effects[..., None], [0, 1, 2], [[]] * 3)] == [
        "a",
        "b",
        "a",
    ]


def test_a_long_text_is_cut_between_characters():
    reason = Topic("n" * 500, "良" * 500, [f"/history/{n}" for n in range(500)]).as_reason(-1.0)
    assert reason["text"].endswith("良... (lowers the score)")
    assert len(str(reason).encode()) < 400
