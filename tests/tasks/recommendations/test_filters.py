"""What a request can ask of the catalogue: filters, availability, diversity, similar items and new ones."""

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.features.splits import Part
from heedful.tasks.recommendations import sample
from tests.helpers import created, quickly_trained, reasons_of, scores_of, table

pytestmark = pytest.mark.xdist_group("filters")
DATA = sample.with_prices(sample.generate())
NUMBERS = np.arange(sample.N_ITEMS)
ITEMS = DATA["items"].assign(
    **{"On Sale": np.where(NUMBERS % 2, "Yes", "no")},
    sizes=[["S", "M"] if n % 5 else ["L"] for n in NUMBERS],
    released=[f"2023-{1 + n % 12:02}-15 10:00" for n in NUMBERS],
    available=np.where(NUMBERS == 4, "Out of stock", "3"),
    available_from=np.where(NUMBERS == 8, "2024-07-01", ""),
    available_until=np.where(NUMBERS == 12, "2024-03-31", "9999-12-31"),
)
USER = {"user_id": "shopper-0", "explain": "none"}


@pytest.fixture(scope="module")
def shop():
    return quickly_trained("acf", DATA | {"items": ITEMS}, width=16, epochs=6)[1]


def numbers_in(shop, **request):
    return [int(label.removeprefix("item-")) for label in scores_of(shop.predict(USER | request))]


@pytest.mark.parametrize(
    ("filter_", "passes"),
    [
        ({"tag": "rug"}, lambda n: n % 4 == 2),
        ({"tag": ["RUG", "vase"], "price": {"max": 52}}, lambda n: n % 4 > 1 and ITEMS["price"][n] <= 52),
        ({"tag": {"not": "lamp"}, "price": {"min": 31, "max": 80}}, lambda n: n % 4 and 31 <= ITEMS["price"][n] <= 80),
        ({"price": [17, "24"]}, lambda n: ITEMS["price"][n] in (17, 24)),
        ({"on_sale": True, "sizes": {"all": ["S", "M"]}}, lambda n: n % 2 and n % 5),
        ({"released": {"min": "2023-02-15", "max": "2023-03-15"}, "available": True}, lambda n: n % 12 in (1, 2)),
        ({"item_id": ["item-7", "item-4"], "title": {"not": ["Lamp 0"]}}, lambda n: n == 7),
    ],
)
def test_a_filtered_top_k_is_the_unfiltered_order_less_the_others(shop, filter_, passes):
    expected = [n for n in numbers_in(shop, k=999) if passes(n)]
    assert numbers_in(shop, filter=filter_) == expected[:10] != []
    assert numbers_in(shop, filter=filter_, candidates=[f"item-{n}" for n in numbers_in(shop, k=999)]) == expected


@pytest.mark.parametrize(
    ("request_", "field", "message"),
    [
        ({"filter": {"colour": "red"}}, "/filter/colour", "Filter by: available, .*price"),
        ({"filter": {"sizes": {"max": 3}}}, "/filter/sizes", "holds no numbers"),
        ({"filter": {"price": {"max": "cheap"}}}, "/filter/price/max", "A bound is"),
        ({"filter": {"price": {"below": 3}}}, "/filter/price/below", "no such field"),
        ({"filter": {"sizes": []}}, "/filter/sizes", "at least 1"),
        ({"at": 7}, "/at", "times are dates"),
        ({"similar_to": "nothing"}, "/similar_to", "no such item"),
    ],
)
def test_a_bad_request_names_its_field(shop, request_, field, message):
    with pytest.raises(RequestError, match=message) as error:
        shop.predict(request_)
    assert error.value.field == field


def test_a_value_that_no_item_has_is_listed(shop):
    response = shop.predict({"filter": {"tag": ["rgu"]}})
    assert (response.predictions, reasons_of(response)) == ([], {"/filter/tag/0": "no item has this value"})


def test_an_item_is_recommended_only_while_it_is_available(shop):
    def missing(**request):
        return set(NUMBERS) - set(numbers_in(shop, k=999, include_seen=True, **request))

    assert missing() == {4, 12}
    assert missing(at="2024-03-31T23:00") == {4, 8}
    assert missing(at="2024-04-01") == {4, 8, 12}
    assert numbers_in(shop, candidates=["item-4"]) == [4]
    assert list(reasons_of(shop.predict({"candidates": ["item-4"], "at": "2024-01-01"}))) == ["/candidates/0"]


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
def test_an_unavailable_item_is_neither_a_negative_nor_an_answer(loss):
    rows = DATA["interactions"].query("item_id != 'item-4' or time < '2024-03-01'")
    model, _ = created("acf", DATA | {"items": ITEMS, "interactions": rows}, loss=loss)
    examples = model.examples.parts[Part.TRAINING]
    step, times = model.collate(examples, np.random.default_rng(0)), model.examples.times[examples]
    ids, days = model.task.store.items.array[step.pool.ids], pd.to_datetime(times, unit="s").astype(str)
    in_play = step.offsets.numpy() > -100
    if loss == "bpr":
        in_play[:] = False
        np.put_along_axis(in_play, step.rivals.numpy(), True, 1)
    np.put_along_axis(in_play, step.targets.numpy(), True, 1)
    when = {item: days[in_play[:, ids == item].any(1)] for item in ("item-4", "item-8", "item-12", "item-16")}
    assert (len(when["item-8"]), when["item-16"].max() > "2024-05") == (0, True)
    assert "2024-01-15" < when["item-4"].max() < "2024-03-01" < when["item-12"].max() < "2024-04-01"


def test_an_unavailable_item_is_in_no_list_and_no_answer_when_measuring(tmp_path):
    def measured(items):
        options = {"settings": {"epochs": 1, "refit": False}, "output": tmp_path / str(items.shape[1])}
        result = heedful.train("acf", DATA | {"items": items}, predictions=tmp_path / "rows.csv", **options)
        return set(pd.read_csv(tmp_path / "rows.csv")["label"]), result.baselines["most_popular"]["coverage_at_100"]

    labels, coverage = measured(DATA["items"].assign(available=NUMBERS % 2))
    assert {int(label.removeprefix("item-")) % 2 for label in labels} == {1}
    assert coverage == pytest.approx(0.5)


def test_diversity_keeps_the_best_and_the_scores_and_brings_other_kinds(shop):
    plain, varied = (shop.predict(USER | {"k": 6, "diversity": own}) for own in (0, 0.7))
    kinds = [len({n % 4 for n in numbers_in(shop, k=6, diversity=own)}) for own in (0, 0.7)]
    assert (varied.predictions[0], kinds[0] < kinds[1]) == (plain.predictions[0], True)
    assert scores_of(varied) == pytest.approx(scores_of(shop.predict(USER | {"candidates": list(scores_of(varied))})))


def test_similar_items_are_of_its_kind_whoever_asks_and_are_explained(shop):
    response = shop.predict({"user_id": "shopper-0", "similar_to": "item-2", "k": 5})
    assert {int(label.removeprefix("item-")) % 4 for label in scores_of(response)} == {2}
    assert "item-2" not in scores_of(response)
    assert [reason.text for reason in response.predictions[0].reasons] == ["Similar to Rug 2"]
    both = shop.predict({"similar_to": ["item-2", "item-3"]}).predictions[0]
    alone = shop.predict({"similar_to": ["item-3"], "candidates": [both.label]}).predictions[0]
    assert both.evidence[0].effect == pytest.approx(both.score - alone.score, abs=1e-5)


def test_a_new_item_in_a_request_scores_as_an_unsold_one_with_its_tags(shop):
    tags = DATA["components"].query("item_id == 'item-131'")["component"].tolist()
    new = {"item_id": "new", "title": "A vase", "tags": [*tags, "unheard of"]}
    response = shop.predict(USER | {"candidates": [new, "item-131", "item-130"]})
    assert scores_of(response)["new"] == pytest.approx(scores_of(response)["item-131"], abs=1e-5)
    assert reasons_of(response) == {"/candidates/0/tags/2": "not a tag that this model knows"}
    sent, stored = shop.predict([{"history": [entry], "candidates": ["item-3"]} for entry in (new, "item-131")])
    assert scores_of(sent) == pytest.approx(scores_of(stored), abs=1e-5)
    assert sent.predictions[0].reasons[0].text == "Because you chose A vase"


def test_columns_as_shops_keep_them():
    items = table(
        """item_id,aisle,available,available_from,price,tag
        item-0,a,out-of-stock,,$12.50,
        item-0,b,4,1900-01-01,#N/A,
        item-1,b,1,2999-12-31,3,green
        item-2,b,1,,,green"""
    ).assign(weight=np.float32(49.99), photo=b"\xff\xd8", size=[{"w": 1}, [], [], ["S"]])
    result, predictor = quickly_trained("acf", sample.generate(40) | {"items": items}, epochs=1)

    def passing(**filter_):
        return sorted(scores_of(predictor.predict({"filter": filter_, "explain": "none"})))

    assert passing(aisle="a") == passing(price={"min": 12.5, "max": None}) == ["item-0"]
    assert (passing(tag="green"), passing(weight={"max": 49.99})) == (["item-2"], ["item-0", "item-2"])
    assert passing(size=["w", "[]"]) == []
    assert any("photo of items holds bytes" in note for note in result.data.notes)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [("available", "soon", "row 1.*must be true or false"), ("available_from", "7", "must hold dates if `time` does")],
)
def test_availability_that_cannot_be_read_is_refused(column, cell, message):
    with pytest.raises(UserError, match=message):
        created("acf", DATA | {"items": DATA["items"].assign(**{column: cell})})
