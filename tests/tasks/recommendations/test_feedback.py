"""Kinds of event, ratings, repeats and the users table."""

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.tasks.recommendations import sample
from tests.helpers import created, lines_of, quickly_trained, reasons_of, scores_of

DATA = sample.generate()
ROWS = DATA["interactions"]
MODELS = pytest.mark.parametrize("model", ["acf", "sasrec"])


def later(rows, minutes, **columns):
    return rows.assign(time=(pd.to_datetime(rows["time"]) + pd.Timedelta(minutes=minutes)).astype(str), **columns)


def groceries(n_users=120, n_items=150):
    """Each household fills a weekly basket, mostly from a dozen staples of its own."""
    rng, rows = np.random.default_rng(0), []
    for user in range(n_users):
        chances = np.full(n_items, 0.002)
        chances[rng.choice(n_items, 12, replace=False)] = rng.random(12)
        for week in range(12):
            basket = rng.choice(n_items, 5, replace=False, p=chances / chances.sum())
            rows += [
                (f"u{user}", f"i{item}", str(pd.Timestamp("2024-01-01") + pd.Timedelta(weeks=week))) for item in basket
            ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time"])


@MODELS
def test_a_disliked_item_is_no_reason_and_is_never_recommended(model, tmp_path):
    rated = ROWS.assign(rating=np.where(np.arange(len(ROWS)) % 4, 4.5, 0.5))
    result = heedful.train(model, DATA | {"interactions": rated}, settings={"epochs": 2}, output=tmp_path / "bundle")
    predictor, own = heedful.load(tmp_path / "bundle"), rated.query("user_id == 'shopper-0'")
    disliked, liked = (set(own.query(f"rating == {stars}")["item_id"]) for stars in (0.5, 4.5))
    assert "A rating below 2.5 is a dislike. See --set liked_from." in result.data.notes
    response = predictor.predict({"user_id": "shopper-0", "k": 999, "include_seen": True})
    assert {node.id for node in response.predictions[0].evidence} == liked
    assert set(DATA["items"]["item_id"]) - set(scores_of(response)) == disliked != set()
    sent = predictor.predict({"user_id": "shopper-0", "history": own[["item_id", "time", "rating"]].to_dict("records")})
    assert scores_of(sent) == pytest.approx(scores_of(predictor.predict({"user_id": "shopper-0"})), abs=1e-5)
    regret = predictor.predict({"history": ["item-1", "item-2"], "recent": [{"item_id": "item-1", "rating": 1}]})
    assert [node.id for node in regret.predictions[0].evidence] == ["item-2"]
    again = predictor.predict({"user_id": "shopper-0", "recent": list(disliked)})
    assert {node.id for node in again.predictions[0].evidence} == liked
    with pytest.raises(UserError, match="has no column 'rating', and the training data had"):
        heedful.score(tmp_path / "bundle", own.drop(columns="rating"), tmp_path / "out.jsonl")
    heedful.score(
        tmp_path / "bundle", own.drop(columns="rating"), tmp_path / "out.jsonl", settings={"allow_missing": "rating"}
    )
    assert {node["id"] for node in lines_of(tmp_path / "out.jsonl")[0]["predictions"][0]["evidence"]} == liked


def test_a_dislike_is_never_an_answer():
    model, _ = created("acf", ROWS.assign(rating=np.where(ROWS["item_id"].str.endswith("0"), 1, 5)))
    step = model.collate(model.examples.parts[Part.TRAINING], np.random.default_rng(0))
    questions = model.task.questions(model.split.examples, model.split.parts[Part.TEST])
    for items in (step.pool.ids[step.targets].flatten(), step.histories.items.ids, questions.answers.values):
        assert {item[-1] for item in model.task.store.items.array[items]} == set("123456789")


@pytest.mark.parametrize(
    ("ratings", "liked_from"),
    [
        ([1, 3, 5, 5], 3),
        ([4, 5, 5], 3),
        ([0, 0, 1], 0.5),
        ([1, 1, 2, 9], 0),
        ([5, 900, 900], 0),
        ([5], 3),
        (["PG"], None),
    ],
)
def test_the_middle_of_a_scale_parts_likes_from_dislikes_and_a_count_has_none(ratings, liked_from):
    assert created("acf", ROWS.assign(rating=np.resize(ratings, len(ROWS))))[0].settings.liked_from == liked_from


@MODELS
def test_a_purchase_outweighs_a_view_and_only_buying_again_undoes_a_return(model):
    rows = pd.concat([ROWS.assign(event="View"), later(ROWS[::2], 1, event="buy"), later(ROWS[::2], 2, event="view")])
    result, predictor = quickly_trained(model, rows, events="view:1,buy:10,return:-1,scroll:0")
    assert result.data.left_out == {"interactions that repeat a user's earlier one for the same item": len(ROWS[::2])}
    assert not predictor.scorer.settings.repeats

    def attention(*events):
        history = [{"item_id": "item-1", "event": event} for event in events]
        evidence = predictor.predict({"history": [*history, "item-2"]}).predictions[0].evidence
        return sum(node.attention / (1 - node.attention) for node in evidence if node.id == "item-1")

    assert attention("view", "buy") == pytest.approx(10 * attention("view"), rel=1e-3)
    assert attention("buy", "return", "view") == attention("scroll") == 0 < attention("return", "buy")
    with pytest.raises(UserError, match="'event' is of a kind that `events` does not list"):
        created(model, rows, events="buy:1")


def test_an_answer_weighs_what_followed_it_in_its_own_part_only():
    first = ROWS.sort_values("time")[:3]
    rows = [
        ROWS.assign(event="view"),
        later(first[:1], 1, event="buy"),
        first[1:2].assign(time="2024-07-15", event="buy"),
    ]
    model, _ = created("acf", pd.concat([*rows, later(first[2:], 1, event="return")]), events="view:1,buy:10,return:-1")
    log = model.examples
    worth = [log.worth[log.times == pd.Timestamp(time).timestamp()].max() for time in first["time"]]
    assert np.array(worth) / np.median(log.worth) == pytest.approx([10, 1, 0])


def test_a_return_is_a_dislike_without_any_setting():
    assert (
        created("acf", ROWS.assign(event=np.resize(["buy", "buy", "Returned"], len(ROWS))))[0].settings.events
        == "buy:1,returned:-1"
    )


@MODELS
def test_common_repeats_are_kept_recommended_and_measured_beside_their_own_most_frequent(model):
    rows = groceries()
    result, predictor = quickly_trained(model, rows, width=16, epochs=3, refit=False)
    assert result.data.left_out == {}
    ours, own, popular = (
        m["ndcg_at_20"] for m in (result.metrics, *map(result.baselines.get, ("own_most_frequent", "most_popular")))
    )
    assert ours > 0.93 * own > 3 * popular
    bought = set(rows.query("user_id == 'u0' and time < '2024-03-01'")["item_id"])
    usual, new = predictor.predict([{"user_id": "u0", "k": 3}, {"user_id": "u0", "include_seen": False}])
    assert (set(scores_of(usual)) <= bought, bought.isdisjoint(scores_of(new))) == (True, True)
    assert usual.predictions[0].reasons[0].text.startswith(f"Because you chose {usual.predictions[0].label} ")
    assert usual.predictions[0].reasons[0].text.endswith(" times")


def test_with_repeats_no_history_holds_its_answers_basket():
    model, _ = created("acf", groceries(20))
    examples = model.examples.parts[Part.TRAINING]
    positions, times = model.training_histories(examples).positions, model.examples.times
    assert (times[positions.values] < times[examples][positions.owners]).all()
    assert positions.lengths.max() > 40


@MODELS
def test_the_users_table_serves_those_who_have_no_history(model):
    numbers = np.arange(420)
    users = pd.DataFrame(
        {
            "user_id": [f"shopper-{n}" for n in numbers],
            "Room": np.array(["study", "kitchen", "hall", "garden"])[numbers % 4],
            "age": 20 + numbers % 50,
            "email": [f"someone{n}@example.com" for n in numbers],
        }
    )
    result, predictor = quickly_trained(
        model, DATA | {"users": users}, width=16, epochs=8, refit=False, not_in_reasons="age"
    )
    listed, sent = predictor.predict(
        [{"user_id": "shopper-402"}, {"attributes": {"room": "Hall", "age": 22, "email": "x"}}]
    )
    assert {int(label.removeprefix("item-")) % 4 for label in scores_of(listed)} == {2}
    assert scores_of(sent) == pytest.approx(scores_of(listed), abs=1e-5)
    assert reasons_of(sent) == {"/attributes/email": "not an attribute that this model knows"}
    (reason,) = (best := sent.predictions[0]).reasons
    without = predictor.predict({"attributes": {"age": 22}, "candidates": [best.label]}).predictions[0]
    assert (reason.text, reason.effect) == (
        "Because your room is hall",
        pytest.approx(best.score - without.score, abs=1e-5),
    )
    assert any(note.endswith("users share: email.") for note in result.data.notes)
