import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.evaluation.calibration import platt_scaling
from heedful.tasks.clicks import sample
from tests.helpers import quickly_trained, reasons_of, scores_of

pytestmark = pytest.mark.xdist_group("dkn")
FOOTBALL = ["news-1", "news-7", "news-13"]
DATA = sample.generate(30)


@pytest.fixture
def dkn(trained):
    return trained("dkn").predictor


def test_only_the_graph_predicts_clicks_on_new_articles(trained):
    with_graph = trained("dkn")
    settings = with_graph.member.settings | {"entities": False, "context": False, "refit": False}
    words_alone, _ = quickly_trained("dkn", with_graph.data, **settings)
    assert with_graph.result.metrics["new_auc"] > 0.75 > 0.6 > words_alone.metrics["new_auc"]
    assert with_graph.result.figures["link_mrr"] > 0
    assert "precede the refit" in with_graph.result.conclusion()


def test_an_article_and_an_entity_that_no_log_holds_are_ranked_through_the_graph(dkn):
    numbers = range(sample.UNPUBLISHED, sample.UNPUBLISHED + 6)
    candidates = [{**sample.article(n), "mentions": [{"entity_id": sample.subject(n)[0]}]} for n in numbers]
    best = dkn.predict({"history": FOOTBALL, "candidates": candidates}).predictions[0]
    assert best.label == f"news-{sample.UNPUBLISHED + 1}"
    assert (best.evidence[-1].input, best.evidence[-1].effect > 0) == ("/candidates/1/mentions/0", True)


def test_only_absent_mentions_are_filled_by_linking(dkn):
    title = {"title": "Org19 wins"}
    named = [
        {"entity_id": "org:19", "text": "Org19"},
        {"entity_id": "unheard"},
        {"entity_id": "org:19", "text": "org19"},
    ]
    candidates = [{"item_id": "a/b", **title}, {"item_id": "given", **title, "mentions": named}]
    response = dkn.predict(
        {"history": FOOTBALL, "candidates": [*candidates, {"item_id": "none", **title, "mentions": []}]}
    )
    scores = scores_of(response)
    assert scores["a/b"] == pytest.approx(scores["given"], abs=1e-6)
    assert scores["given"] > scores["none"] + 0.05
    assert "/stored/items/a~1b/entities/org:19" in {p.evidence[-1].input for p in response.predictions}
    assert reasons_of(response) == {
        **{f"/candidates/{n}/title#0-5": "not a word that this model knows" for n in range(3)},
        "/candidates/1/mentions/1": "not an entity that this model knows",
        "/candidates/1/mentions/2": "repeated",
    }


def test_sixty_clicks_and_a_window_of_fifty(dkn):
    clicks = [f"news-{n}" for n in range(60)]
    long, short = dkn.predict([{"history": history, "candidates": ["news-99"]} for history in (clicks, clicks[10:])])
    assert scores_of(long) == scores_of(short)
    assert list(reasons_of(long)) == [f"/history/{n}" for n in range(10)]


def test_unknown_users_and_entries_get_the_cold_result(dkn):
    candidates = {"candidates": ["news-1", "news-2", "news-1", "nope"]}
    known, cold, empty, unknown = dkn.predict(
        [
            candidates | who
            for who in (
                {"user_id": "reader-1"},
                {"user_id": "x"},
                {"user_id": "reader-1", "history": []},
                {"history": ["?"]},
            )
        ]
    )
    assert scores_of(cold) == scores_of(empty) == scores_of(unknown) != scores_of(known)
    assert known.predictions[0].evidence[0].input == "/stored/history/0"
    assert list(reasons_of(cold)) == ["/user_id", "/candidates/2", "/candidates/3"]
    assert dkn.predict({"candidates": ["nope"]}).predictions == []


def test_scores_are_calibrated_on_later_impressions(trained, dkn):
    rows = sample.generate(400)["impressions"].tail(4000)
    requests, truths = [], []
    for _, own in rows.sort_values("time").groupby("user_id"):
        last = own[own["time"] == own["time"].max()]
        earlier = own.drop(last.index).query("clicked == 1")
        requests.append({"history": list(earlier["item_id"]), "candidates": list(last["item_id"]), "explain": "none"})
        truths.append(dict(zip(last["item_id"], last["clicked"], strict=True)))
    pairs = sorted(
        (score, truth[label])
        for response, truth in zip(dkn.predict(requests), truths, strict=True)
        for label, score in scores_of(response).items()
    )
    predicted, observed = np.array([third.mean(0) for third in np.array_split(np.array(pairs), 3)]).T
    assert predicted == pytest.approx(observed, abs=0.12)
    assert observed[2] > observed[0] + 0.4


def test_platt_scaling_recovers_a_line_and_never_reverses_a_ranking():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=20_000)
    truth = (rng.random(20_000) < 1 / (1 + np.exp(3 - 2 * logits))).astype(float)
    assert platt_scaling(logits, truth) == pytest.approx([2, -3], abs=0.15)
    assert platt_scaling(-logits, truth)[0] > 0


@pytest.mark.parametrize(
    "data",
    [
        {name: DATA[name] for name in ("impressions", "items")},
        {name: DATA[name] for name in ("impressions", "items", "mentions")},
        DATA
        | {
            "mentions": DATA["mentions"][:100],
            "triples": DATA["triples"][:50],
            "items": DATA["items"].assign(title="?"),
        },
        DATA | {"impressions": DATA["impressions"].query("clicked == 1").drop(columns="clicked")},
        DATA | {"impressions": DATA["impressions"].assign(impression_id=lambda rows: rows.index)},
    ],
    ids=["no graph", "no triples", "bare entities and titles", "clicks alone", "one article an impression"],
)
def test_thin_data_trains_and_scores(data):
    result, predictor = quickly_trained("dkn", data, epochs=1)
    assert 0 < result.metrics["auc"] < 1
    assert all(0 < score < 1 for score in scores_of(predictor.predict(sample.REQUEST)).values())


def test_pretrained_vectors_give_meaning_to_words_that_training_never_saw(tmp_path):
    (tmp_path / "v.txt").write_text("wins 1 0\ntriumphs 1 0\ntrounces 1 0\nloses -1 1\n")
    _, predictor = quickly_trained("dkn", DATA, epochs=1, word_vectors=str(tmp_path / "v.txt"))
    candidates = [{"item_id": word, "title": word} for word in ("triumphs", "trounces", "loses")]
    scores = scores_of(predictor.predict({"history": FOOTBALL, "candidates": candidates}))
    assert scores["triumphs"] == pytest.approx(scores["trounces"])
    assert scores["triumphs"] != pytest.approx(scores["loses"])


def test_evaluate_measures_only_later_impressions_and_sends_new_articles_in_full(trained):
    dkn = trained("dkn")
    assert heedful.evaluate(dkn.folder, dkn.data).metrics == pytest.approx(dkn.result.metrics, abs=1e-4)
    with pytest.raises(UserError, match="later ones"):
        heedful.evaluate(dkn.folder, dkn.data | {"impressions": dkn.data["impressions"][20:]})
    later = {name: rows.copy() for name, rows in dkn.data.items()}
    later["impressions"]["time"] = pd.to_datetime(later["impressions"]["time"]) + pd.Timedelta(days=100)
    for name in ("impressions", "items", "mentions"):
        later[name]["item_id"] += " again"
    assert heedful.evaluate(dkn.folder, later).metrics["new_auc"] > 0.8
