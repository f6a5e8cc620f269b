import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.bundle import read_bundle
from heedful.errors import UserError
from heedful.features.images import box_of
from heedful.tasks.recommendations import sample
from tests.helpers import quickly_trained, reasons_of, scores_of

pytestmark = pytest.mark.xdist_group("acf")
EVERYTHING = [f"item-{n}" for n in range(sample.N_ITEMS)]
UNSOLD = EVERYTHING[-sample.N_UNSOLD :]
FULLY = {"width": 16, "epochs": 12, "refit": False}


@pytest.fixture
def acf(trained):
    return trained("acf").predictor


def number(label):
    return int(label.removeprefix("item-"))


def test_the_top_k_is_exact_and_leaves_out_what_was_seen_or_excluded(acf, trained):
    seen = set(trained("acf").data["interactions"].query("user_id == 'shopper-1'")["item_id"])
    ranked = list(scores_of(acf.predict({"user_id": "shopper-1", "candidates": EVERYTHING})))
    unseen = [item for item in ranked if item not in seen]
    assert len(ranked) == len(EVERYTHING)
    assert list(scores_of(acf.predict({"user_id": "shopper-1", "exclude": unseen[:2]}))) == unseen[2:12]
    assert list(scores_of(acf.predict({"user_id": "shopper-1", "exclude": unseen[2:], "k": 50}))) == unseen[:2]


def test_an_item_beyond_the_window_is_still_seen(acf):
    response = acf.predict({"history": EVERYTHING[:60], "k": 999, "explain": "none"})
    assert set(scores_of(response)) == set(EVERYTHING[60:])
    assert len(response.ignored) == 10


def test_an_unknown_user_or_history_gets_the_cold_result(acf, trained):
    known, stranger, empty, unknown = acf.predict([{"user_id": "shopper-1"}, {"user_id": "x"}, {}, {"history": ["?"]}])
    assert scores_of(stranger) == pytest.approx(scores_of(empty))
    assert scores_of(unknown) == pytest.approx(scores_of(empty))
    bought = trained("acf").data["interactions"].query("user_id == 'shopper-1'").sort_values("time")["item_id"].tolist()
    assert [node.id for node in known.predictions[0].evidence] == bought
    assert scores_of(known) == pytest.approx(
        scores_of(acf.predict({"user_id": "shopper-1", "history": bought})), abs=1e-5
    )
    assert max(scores_of(known).values()) > max(scores_of(empty).values()) + 0.5
    assert reasons_of(unknown) == {"/history/0": "not in the catalogue"}


@pytest.mark.parametrize("model", ["acf", "sasrec"])
def test_an_item_with_no_interactions_is_ranked_by_its_tags(model, trained):
    for kind in range(4):
        response = trained(model).predictor.predict({"history": EVERYTHING[kind:24:4], "candidates": UNSOLD, "k": 3})
        assert {number(label) % 4 for label in scores_of(response)} == {kind}


@pytest.mark.parametrize(
    "settings", [{"loss": "bpr"}, {"softmax_items": 20, "batch_size": 8, "epochs": 3}, {"preset": "paper"}]
)
def test_the_other_losses_learn_too(trained, settings):
    result, _ = quickly_trained("acf", trained("acf").data, **FULLY | settings)
    assert result.gains["most_popular"]["ndcg_at_20"].gain > 0.15


@pytest.mark.parametrize("model", ["acf", "sasrec"])
@pytest.mark.parametrize("loss", ["softmax", "bpr"])
def test_a_user_who_has_seen_everything_gets_an_empty_list(model, loss):
    rows = [(user, item, 10 * user + n) for user in range(8) for n, item in enumerate(["007", "7", "NA", "0439893577"])]
    _, predictor = quickly_trained(model, pd.DataFrame(rows, columns=["user_id", "item_id", "time"]), loss=loss)
    assert predictor.predict({"user_id": "3"}).predictions == []
    assert set(scores_of(predictor.predict({"history": ["7"]}))) == {"007", "NA", "0439893577"}


def test_an_item_with_no_interactions_is_ranked_by_its_vectors():
    rng = np.random.default_rng(0)
    frames = [
        (item, f"frame {f}", np.eye(4)[number(item) % 4] + rng.normal(0, 0.1, 4))
        for item in EVERYTHING
        for f in range(2)
    ]
    data = sample.generate() | {"components": pd.DataFrame(frames, columns=["item_id", "component", "vector"])}
    _, predictor = quickly_trained("acf", data, **FULLY)
    response = predictor.predict({"history": EVERYTHING[1:24:4], "candidates": UNSOLD, "k": 3})
    assert {number(label) % 4 for label in scores_of(response)} == {1}
    assert [part.name for part in response.predictions[0].evidence[0].parts] == ["frame 0", "frame 1"]
    stored = predictor.scorer.components.vectors
    assert np.abs(stored.table - stored.projection(frames[5][2])).max(1).min() < 0.01  # the bundle can place a vector


def test_attention_finds_the_planted_region_with_a_real_resnet(tmp_path):
    """Downloads microsoft/resnet-50 once. Only a patch of each picture tells which colour a user buys."""
    tables = sample.with_pictures(sample.generate(), tmp_path)
    for name in ("interactions", "items"):
        tables[name].to_csv(tmp_path / f"{name}.csv", index=False)
    heedful.train("acf", tmp_path, settings=FULLY | {"item_dropout": 0.5, "window": 10}, output=tmp_path / "bundle")
    predictor, found = heedful.load(tmp_path / "bundle"), []
    for item in EVERYTHING:
        (evidence,) = predictor.predict({"history": [item], "k": 1, "explain": "attention"}).predictions[0].evidence
        best = max(evidence.parts, key=lambda part: part.attention)
        found.append(best.box == box_of(sample.patch_of(number(item))))
    assert np.mean(found) > 0.3  # chance is 1 in 49, and seeds give 0.4 to 0.7
    assert read_bundle(tmp_path / "bundle").contents.store.tables["thumbnails"]["jpeg"][0].startswith(b"\xff\xd8")


def test_sasrec_learns_an_order_that_the_set_of_items_does_not_show():
    rng = np.random.default_rng(0)
    walks = [
        (start + way * np.arange(6)) % 40 for start, way in zip(rng.integers(40, size=400), [1, -1] * 200, strict=True)
    ]
    rows = [(user, f"i{item}", 6 * user + n) for user, walk in enumerate(walks) for n, item in enumerate(walk)]
    data = pd.DataFrame(rows, columns=["user_id", "item_id", "time"])
    _, predictor = quickly_trained("sasrec", data, width=32, epochs=12, horizon=1, refit=False)
    up, down = predictor.predict([{"history": history, "k": 1} for history in (["i7", "i8"], ["i8", "i7"])])
    assert (up.predictions[0].label, down.predictions[0].label) == ("i9", "i6")


def test_sasrec_says_what_it_cannot_use():
    data = sample.generate()
    untimed, vectors = data["interactions"].drop(columns="time"), data["components"].assign(vector="1 2")
    notes = " ".join(heedful.check("sasrec", {"interactions": untimed, "components": vectors}).notes)
    assert "have no times" in notes
    assert "does not use vectors" in notes
    assert "SASRec" not in " ".join(heedful.check("sasrec", data).notes)


def test_evaluate_measures_only_later_interactions_after_the_stored_histories(trained):
    acf = trained("acf")
    assert heedful.evaluate(acf.folder, acf.data).metrics == pytest.approx(acf.result.metrics, abs=1e-4)
    with pytest.raises(UserError, match="later ones"):
        heedful.evaluate(acf.folder, acf.data | {"interactions": acf.data["interactions"][20:]})
    later = sample.generate(seed=1)["interactions"].assign(time="2030-01-01")
    result = heedful.evaluate(acf.folder, later)
    assert result.gains["most_popular"]["ndcg_at_20"].gain > 0.15
    assert result.data.left_out["interactions that repeat what the model was trained on"] > 0
