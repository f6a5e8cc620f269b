import numpy as np
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.explain.effects import walk
from heedful.tasks.ratings import sample
from tests.helpers import quickly_trained, reasons_of, scores_of

pytestmark = pytest.mark.xdist_group("dattn")


@pytest.fixture
def dattn(trained):
    return trained("dattn").predictor


def reviewer(text, rating=3, candidates=("gear-0", "gear-1", "gear-2")):
    history = [{"item_id": f"elsewhere-{n}", "rating": rating, "text": f"{text} {n}"} for n in range(3)]
    return {"history": history, "candidates": list(candidates)}


def test_a_new_users_words_decide_their_ratings(dattn):
    for wish, item in zip(sample.WISHES, ("gear-0", "gear-1", "gear-2"), strict=True):
        best, second, _ = dattn.predict(reviewer(f"I have used this one for {wish} now")).predictions
        assert (best.label, best.score > second.score + 0.5) == (item, True)


def test_attention_finds_the_planted_words(dattn):
    found = {"user_review": [], "item_review": []}
    for n in range(30):
        request = {"user_id": f"reviewer-{n}", "candidates": [f"gear-{n}"], "explain": "attention"}
        for review in filter(lambda node: node.parts, dattn.predict(request).predictions[0].evidence):
            assert all(review.text[slice(*word.span)] == word.name for word in review.parts)
            leaders = [
                max(review.parts, key=lambda word: getattr(word, gate)) for gate in ("attention", "global_attention")
            ]
            found[review.kind].append([word.name.lower() in sample.WISHES + sample.QUALITIES for word in leaders])
    for kind, hits in found.items():
        assert min(np.mean(hits, 0)) > 0.6, kind  # two words in a dozen are planted


def test_a_review_of_the_candidate_is_left_out_with_its_copies(dattn, trained):
    user, item, rating, text, _ = trained("dattn").data["reviews"].sort_values("time").iloc[-1]
    own = {"item_id": item, "rating": float(rating), "text": text}
    stored = dattn.predict({"user_id": user, "candidates": [item]})
    given = dattn.predict({"history": [own, own | {"item_id": "variant"}], "candidates": [item]})
    assert list(reasons_of(given)) == ["/history/1/item_id", "/history/0", "/history/1"]
    for response in (stored, given):
        assert text not in [node.text for node in response.predictions[0].evidence]
    assert text in [node.text for node in dattn.predict({"candidates": [item]}).predictions[0].evidence]


def test_a_request_with_nothing_left_to_use_is_still_explained(dattn):
    response = dattn.predict({"history": [{"item_id": "new", "rating": 3, "text": "Fine."}], "candidates": ["new"]})
    assert response.predictions[0].evidence == []
    assert list(reasons_of(response)) == ["/candidates/0", "/history/0/item_id", "/history/0"]


def test_a_review_with_no_text_counts_and_another_script_keeps_its_words(dattn):
    def silent(rating):
        return {"history": [{"item_id": "x", "rating": rating}, {"item_id": "y", "rating": rating, "text": ""}]}

    low, high = (dattn.predict(silent(rating) | {"candidates": ["new"]}).predictions[0] for rating in (1, 5))
    assert (high.score > low.score, [node.parts for node in high.evidence]) == (True, [None, None])
    reviews = sample.generate(60)["reviews"].assign(text=lambda rows: "Отлично 良い " + rows["text"])
    prediction = quickly_trained("dattn", reviews)[1].predict(reviewer("Отлично 良い")).predictions[0]
    assert {word.name for word in prediction.evidence[0].parts} == {"Отлично", "良", "い"}


def test_unknown_and_cut_off_words_never_lead_and_are_reported(dattn):
    text = "zzqx travel qqq " + "it " * 97 + "stage and more"
    history = [{"item_id": "gear-3", "rating": 4, "text": text}]
    response = dattn.predict({"history": history, "candidates": ["gear-0", "unheard"]})
    assert {word.name for word in response.predictions[0].evidence[0].parts} == {"travel", "it"}
    assert reasons_of(response) == {
        "/candidates/1": "not an item that this model knows, so it is rated from the user alone",
        "/history/0/text#0-4": "not a word that this model knows",
        "/history/0/text#12-15": "not a word that this model knows",
        f"/history/0/text#{text.index('stage')}-{len(text)}": "beyond the first 100 words",
    }


def test_older_ratings_count_as_one_input(dattn):
    (prediction,) = dattn.predict({"candidates": ["gear-0"]}).predictions
    older = prediction.evidence[-1]
    assert (len(prediction.evidence), older.input) == (31, "/stored/items/gear-0/older_reviews")
    assert older.effect != 0


def test_an_unknown_user_leaves_the_batch_untouched(dattn):
    known, stranger, nobody = dattn.predict(
        [{"user_id": who, "candidates": ["gear-0"]} for who in ("reviewer-1", "x", None)]
    )
    assert scores_of(stranger) == scores_of(nobody) != scores_of(known)
    assert dattn.predict({"candidates": []}).predictions == []


def test_scores_stay_inside_the_training_range_whatever_the_scale():
    reviews = sample.generate(60)["reviews"].assign(rating=lambda rows: rows["rating"] * 50 - 150)
    _, predictor = quickly_trained("dattn", reviews)
    extremes = [
        {"history": [{"item_id": str(n), "rating": r} for n in range(30)], "candidates": ["x"]} for r in (-300, 300)
    ]
    assert [response.predictions[0].score for response in predictor.predict(extremes)] == [-100, 100]
    with pytest.raises(RequestError, match="scale, which is -100 to 100"):
        predictor.predict(reviewer("Loud", rating=1e6))


def test_a_stored_review_is_encoded_once(trained, monkeypatch):
    predictor, request = heedful.load(trained("dattn").folder), {"user_id": "reviewer-1", "candidates": ["gear-5"]}
    first = predictor.predict(request)
    monkeypatch.setattr(predictor.scorer.network, "encode", None)
    assert predictor.predict(request) == first
    assert any(node.kind == "word" for node in walk(first.predictions[0].evidence))


def test_evaluate_measures_only_later_reviews(trained):
    dattn = trained("dattn")
    assert heedful.evaluate(dattn.folder, dattn.data).metrics == pytest.approx(dattn.result.metrics, abs=1e-4)
    with pytest.raises(UserError, match="later ones"):
        heedful.evaluate(dattn.folder, dattn.data | {"reviews": dattn.data["reviews"][20:]})
    result = heedful.evaluate(dattn.folder, sample.generate(100, seed=1)["reviews"].assign(time="2030-01-01"))
    assert result.metrics["mse"] < result.baselines["user_and_item_biases"]["mse"] / 2
