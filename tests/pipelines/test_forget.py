"""`heedful forget`, for every recommender and every stored format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.bundle import read_before_refit, read_bundle
from heedful.pipelines.registry.references import locate
from heedful.pipelines.registry.store import Store
from heedful.tasks.ratings import sample as ratings
from heedful.tasks.recommendations import sample
from tests.helpers import QUICK, reasons_of, scores_of, text_in

BUNDLES = Path(__file__).parents[1] / "bundles"
RECOMMENDERS = [
    folder for folder in sorted(BUNDLES.glob("*/*")) if folder.name.startswith(("dkn", "acf", "sasrec", "dattn"))
]


@pytest.mark.parametrize("stored", RECOMMENDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_user_leaves_a_bundle_and_the_others_stay(stored, tmp_path):
    before, folder = heedful.load(stored), shutil.copytree(stored, tmp_path / "bundle")
    store = before.scorer.task.store
    user = max(store.users.array[store.histories.lengths > 0], key=lambda id_: (len(id_), id_))  # which begins no other
    assert user in text_in(folder)
    assert heedful.forget(folder, user).changed == [str(folder)]
    assert user not in text_in(tmp_path)
    after, items = heedful.load(folder), store.items.ids[:20]
    stranger, forgotten = after.predict([{"user_id": id_, "candidates": items} for id_ in ("nobody", user)])
    assert (scores_of(forgotten), reasons_of(forgotten)) == (pytest.approx(scores_of(stranger)), reasons_of(stranger))
    assert len(after.scorer.task.store.histories.values) == len(store.histories.values) - len(
        store.histories[store.users.row(user)]
    )
    others = [{"user_id": id_, "candidates": items, "explain": "none"} for id_ in store.users if id_ != user][::10]
    changes = [
        np.abs(pd.Series(scores_of(old)) - pd.Series(scores_of(new))).max()
        for old, new in zip(before.predict(others), after.predict(others), strict=True)
    ]
    assert max(changes) < (0.3 if "dattn" in stored.name else 1e-5)  # whose items lose this user's reviews
    assert (folder / "recorded.jsonl").exists()
    assert heedful.forget(folder, user).changed == []


def test_a_users_reviews_attributes_and_own_vector_go_too(tmp_path):
    reviews = pd.DataFrame(
        {"user_id": "writer", "item_id": ["gear-1"], "rating": 5, "time": "2030-01-01", "text": "Zebrawood"}
    )
    heedful.update(BUNDLES / "format-4" / "dattn-1", reviews, output=tmp_path / "ratings")
    assert "Zebrawood" in text_in(tmp_path / "ratings")
    heedful.forget(tmp_path / "ratings", ["writer"])
    assert "Zebrawood" not in text_in(tmp_path)

    users = pd.DataFrame({"user_id": [f"shopper-{n}" for n in range(60)], "room": ["hall", "study"] * 30})
    heedful.train(
        "acf",
        sample.generate(60) | {"users": users},
        settings=QUICK | {"user_dropout": 0},
        output=(folder := tmp_path / "shop"),
    )

    def vectors():
        both = (bundle := read_bundle(folder), read_before_refit(folder, bundle))
        return [own.contents.weights["users.weight"] for own in both]

    before, row = vectors(), heedful.load(folder).scorer.task.store.users.row("shopper-10")
    heedful.forget(folder, "shopper-10")
    for old, new in zip(before, vectors(), strict=True):
        assert old[row].any()
        assert np.array_equal(new, np.delete(old, row, 0))
    evidence = heedful.load(folder).predict({"user_id": "shopper-11"}).predictions[0].evidence
    assert evidence[-1].name == "room: study"


def test_a_word_that_only_they_wrote_goes_too(tmp_path):
    reviews = ratings.generate(60)["reviews"]
    writer = reviews["user_id"].value_counts().index[0]
    signed = reviews.assign(text=reviews["text"] + np.where(reviews["user_id"] == writer, " Zebrawood", ""))
    heedful.train("dattn", signed, settings=QUICK | {"epochs": 1, "min_count": 2}, output=tmp_path / "bundle")
    before = heedful.load(tmp_path / "bundle").scorer.lexicon.words
    heedful.forget(tmp_path / "bundle", [np.int64(7), writer])
    assert set(before) - set(heedful.load(tmp_path / "bundle").scorer.lexicon.words) == {"zebrawood"}
    assert "zebrawood" not in text_in(tmp_path).lower()


def test_no_version_keeps_the_user_so_a_rollback_cannot_bring_them_back(run, home):
    for stored in ("format-2/acf", "format-4/sasrec-1", "format-4/acf-1", "format-4/acf-1"):
        run("register", BUNDLES / stored, "--name", "shop", *["--promote"] * (stored != "format-4/acf-1"))
    (locate("shop/3").folder / "weights.safetensors").write_bytes(b"")
    Store().client.delete_model_version("shop", "4")
    assert "shop/3 may still hold them" in run("forget", "shop", "--user", "shopper-399", status=2).err
    run("delete", "shop/3")
    assert "shopper-399" not in text_in(home)
    said = run("forget", "shop", "--user", "shopper-398", "--user", "nobody", "--json")
    assert (json.loads(said.out)["changed"][:2], json.loads(said.out)["users_found"]) == (["shop/1", "shop/2"], 1)
    assert "shopper-398" not in text_in(home) + said.out + said.err
    run("rollback", "shop")
    assert "/user_id" in reasons_of(heedful.load("shop").predict({"user_id": "shopper-398"}))
    assert "give the name alone" in run("forget", "shop/1", "--user", "x", status=2).err
