"""`heedful update`, for every recommender."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.clicks import sample as news
from heedful.tasks.recommendations import sample as shop
from tests.helpers import QUICK, lines_of, nearly, reasons_of, scores_of, table

BUNDLES = Path(__file__).parents[1] / "bundles"
RECOMMENDERS = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("acf", "sasrec", "dkn", "dattn")]


@pytest.fixture
def updated(tmp_path):
    def updated(folder, data, **options):
        output = tmp_path / f"updated-{len(list(tmp_path.glob('updated-*')))}"
        result = heedful.update(folder, data, output=output, **options)
        return heedful.load(output), output, result.update

    return updated


def answers(predictor, requests):
    return list(map(scores_of, predictor.predict(requests)))


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_a_new_users_events_give_the_scores_of_sending_them_and_change_no_others(name, trained, updated):
    model = trained(name)
    events, rows = next(iter(model.data.items()))
    own = rows[rows["user_id"] == rows["user_id"][0]].sort_values("time").assign(user_id="newcomer")
    own["time"] = pd.date_range("2030-01-01", periods=len(own)).astype(str)
    later, folder, update = updated(model.folder, {events: own})
    assert update.added["users"] == 1
    others = sorted(set(rows["item_id"]) - set(own["item_id"]))[:20]
    history = own.query("clicked == 1") if "clicked" in own else own
    history = history.filter(["item_id", "rating", "text"]).to_dict("records")
    assert answers(later, [{"user_id": "newcomer", "candidates": others}]) == nearly(
        answers(model.predictor, [{"history": history, "candidates": others}])
    )
    untouched = [{"user_id": user, "candidates": others, "explain": "none"} for user in rows["user_id"].unique()[:30]]
    assert answers(later, untouched) == nearly(answers(model.predictor, untouched))
    again, _, update = updated(folder, model.data | {events: pd.concat([rows, own])})
    assert set(update.added.values()) == {0}
    assert answers(again, [*untouched, *model.probes]) == nearly(answers(later, [*untouched, *model.probes]))
    with pytest.raises(UserError, match="as late as all of these"):
        heedful.evaluate(folder, model.data | {events: pd.concat([rows, own])})


@pytest.mark.parametrize(
    "folder",
    [BUNDLES / f"format-{n}" / m for n in (1, 2, 3) for m in ("acf", "dkn", "dattn")],
    ids=lambda f: f"{f.parent.name}-{f.name}",
)
def test_an_old_bundle_takes_new_items_and_keeps_its_scores(folder, updated):
    requests = [line["request"] | {"explain": "none"} for line in lines_of(folder / "recorded.jsonl")]
    later, _, update = updated(folder, {"items": table("item_id,title,available\njust-added,A new thing,no")})
    assert (update.added["items"], answers(later, requests)) == (1, nearly(answers(heedful.load(folder), requests)))


@pytest.mark.parametrize("name", RECOMMENDERS[:2])
def test_new_items_are_recommended_by_their_tags_and_stock_changes(name, trained, updated):
    model, request = trained(name), {"history": ["item-2", "item-6"], "k": 999, "explain": "none"}
    before = scores_of(model.predictor.predict(request))
    tables = {
        "items": table("item_id,title,price,available\nrug,New rug,30,\nlamp,New lamp,50,\nitem-10,,,no"),
        "components": table("item_id,component\nrug,rug|just in\nlamp,lamp"),
    }
    later, folder, _ = updated(model.folder, tables)
    after = scores_of(later.predict(request))
    sent = model.predictor.predict(request | {"candidates": [{"item_id": "rug", "tags": ["rug"]}]})
    assert after.pop("lamp") < after.pop("rug") == pytest.approx(sent.predictions[0].score, abs=1e-5)
    assert after == pytest.approx({item: score for item, score in before.items() if item != "item-10"}, abs=1e-5)
    later = updated(folder, {"items": table("item_id,price,available\nitem-10,,12\nlamp,20,\nrug,,")})[0]
    assert [p.name for p in later.predict({"filter": {"tag": "just in", "price": 30}}).predictions] == ["New rug"]
    assert set(scores_of(later.predict({"filter": {"price": {"max": 25}}}))) == {"lamp"}
    assert scores_of(later.predict(request))["item-10"] == pytest.approx(before["item-10"], abs=1e-5)


def test_new_pictures_and_vectors_are_placed_as_in_training_unless_the_bundle_is_too_old(tmp_path, updated):
    tables, vector = shop.with_pictures(shop.generate(60), tmp_path), [0.5, -1.0, 2.0]
    frames = tables["items"][["item_id"]].assign(
        component="frame", vector=[[n % 3, n % 5, 1.0] for n in range(131)] + [vector]
    )
    for name, rows in (tables | {"components": frames}).items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    heedful.train("acf", tmp_path, settings=QUICK | {"image_model": "pixels"}, output=tmp_path / "bundle")
    (tmp_path / "items.csv").write_text("item_id,image\ntwin,pictures/131.png\n")
    parts = pd.DataFrame({"item_id": ["twin", "bare"], "component": "frame", "vector": [vector] * 2})
    later = updated(tmp_path / "bundle", tmp_path / "items.csv", tables={"components": parts})[0]
    candidates = ["twin", "item-131", "bare", {"item_id": "sent", "vectors": [vector]}]
    scores = scores_of(later.predict({"history": ["item-3"], "candidates": candidates}))
    assert (scores["twin"], scores["sent"]) == pytest.approx((scores["item-131"], scores["bare"]), abs=1e-4)
    assert abs(scores["twin"] - scores["bare"]) > 1e-3
    assert later.scorer.pictures(["twin"])
    old = heedful.load(tmp_path / "bundle").scorer
    old.components = replace(old.components, regions=replace(old.components.regions, projection=None))
    with pytest.raises(UserError, match="too old to place a new image"):
        old.updated(
            read_dataset(Source(tmp_path / "items.csv"), replace(old.task.layout(old.settings), needs_first=False)),
            old.settings,
        )


@pytest.mark.xdist_group("dkn")
def test_new_articles_are_understood_through_new_triples(trained, updated):
    model, fields = trained("dkn"), range(len(news.FIELDS))
    tables = {
        "items": pd.DataFrame({"item_id": [f"new-{n}" for n in fields], "title": "Startup wins spring deal"}),
        "mentions": pd.DataFrame(
            [(f"new-{n}", f"startup:{n}", "Startup") for n in fields], columns=["item_id", "entity_id", "text"]
        ),
        "triples": pd.DataFrame(
            [(f"startup:{n}", "works in", f"field:{news.FIELDS[n]}") for n in fields],
            columns=["head", "relation", "tail"],
        ),
    }
    first, folder, _ = updated(model.folder, {name: tables[name] for name in ("items", "mentions")})
    later = updated(folder, {"triples": tables["triples"]})[0]
    requests = [
        {"history": [f"news-{n + 6 * k}" for k in range(8)], "candidates": list(tables["items"]["item_id"])}
        for n in fields
    ]
    assert [response.predictions[0].label for response in later.predict(requests)] == [f"new-{n}" for n in fields]
    assert np.ptp(list(scores_of(first.predict(requests[0])).values())) < 1e-6
    assert reasons_of(later.predict(requests[0])) == {}
    assert answers(later, model.probes) == nearly(answers(model.predictor, model.probes))


def test_a_days_files_are_read_as_trainings_were_and_none_is_passed_over_in_silence(tmp_path, updated):
    data = shop.generate(60)
    data = {"interactions": data["interactions"].assign(what="buy"), "items": data["items"].assign(qty=5)}
    options = {"columns": {"available": "qty", "event": "what"}, "settings": QUICK | {"events": "view:0,buy:1"}}
    heedful.train("acf", data, output=tmp_path / "bundle", **options)
    (today := tmp_path / "today").mkdir()
    (today / "items.csv").write_text("item_id,qty\nitem-1,0\n")
    (today / "interactions.csv").write_text("user_id,item_id,time,event\nu,item-2,2024-08-01,view\n")
    (today / "returns.csv").write_text("user_id,item_id,time,what\nu,item-3,2024-08-01,return\n")
    later, folder, update = updated(tmp_path / "bundle", today)
    assert (update.added["interactions"], update.data.counts["out of stock"]) == (0, 1)
    assert "Not read: returns.csv. To read one, give --table NAME=FILE." in update.data.notes
    later = updated(folder, today / "returns.csv")[0]
    listed = scores_of(later.predict({"user_id": "u", "k": 999, "include_seen": True}))
    assert set(data["items"]["item_id"]) - set(listed) == {"item-1", "item-3"}


def test_with_repeats_a_row_is_added_once_and_as_scoring_its_table_would(tmp_path, updated):
    rows = shop.generate(60)["interactions"]
    heedful.train("acf", rows, settings=QUICK | {"repeats": True}, output=tmp_path / "bundle")
    whole = pd.concat([rows, rows[:4].assign(time=["2024-08-01", "2024-08-02", "2024-08-03", "2024-08-04"])])
    later, folder, update = updated(tmp_path / "bundle", whole)
    assert (update.added["interactions"], updated(folder, whole)[2].added["interactions"]) == (4, 0)
    heedful.score(tmp_path / "bundle", whole[-4:], tmp_path / "out.jsonl")
    from_table = {p["label"]: p["score"] for p in lines_of(tmp_path / "out.jsonl")[0]["predictions"]}
    assert answers(later, [{"user_id": "shopper-0"}]) == nearly([from_table])


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        ("acf", "user_id,item_id\na,b", "has no column 'time', and the training data had"),
        ("acf", "user_id,item_id,time\na,b,7", "must hold dates if the training data's did"),
        (
            "acf",
            f"user_id,item_id,time\na,b,{date.today()}\na,c,{date.today() + timedelta(400)}",
            "row 2: 'time' is in the future",
        ),
        ("acf", "user_id,item_id,time,rating\na,b,2024-08-01,1", "has ratings, and the model was trained without"),
        ("acf", "item_id,available\na,0", "name its file after it"),
        ("dkn", "user_id,item_id,time,opened\na,news-1,2024-08-01,0", "no column 'clicked', and the training data had"),
        ("dattn", "user_id,item_id,time,rating,text\na,b,2030-01-01,80,x", "row 1: 'rating' is far outside"),
        ("gram", "patient_id,time,code\na,1,428", "stores no users or items"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(model, rows, message, updated):
    with pytest.raises(UserError, match=message):
        updated(BUNDLES / "format-4" / f"{model}-1", table(rows))


def test_an_update_becomes_the_champion_only_in_the_place_of_the_version_that_it_extends(run):
    run("register", BUNDLES / "format-4" / "acf-1", "--name", "shop")
    Path("items.csv").write_text("item_id,available\nitem-1,no\n")
    assert "version 2, which is now the champion" in run("update", "shop", "items.csv").out
    assert "version 3. Version 2 stays the champion" in run("update", "shop/1", "items.csv").out
