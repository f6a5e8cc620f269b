import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch

from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.ratings import sample
from heedful.tasks.ratings.evaluation import bias_model
from heedful.tasks.ratings.settings import RatingSettings
from heedful.tasks.ratings.task import RatingTask
from tests.helpers import created

REVIEWS = sample.generate(30)["reviews"]


def tensors(batch):
    return [tensor for part in batch[:4] for tensor in part]


@pytest.mark.parametrize("window", [1, 30])
def test_a_review_and_its_copies_are_in_neither_tower(window):
    """Changing the rating of the review being predicted, and of its copies, changes no input but the scale."""

    def inputs(rating, other):
        own = {"rating": rating, "time": "2023-01-01"}
        user = REVIEWS["user_id"][0]
        rows = [
            own | {"user_id": user, "item_id": "a variant", "text": "Secret words!"},
            own | {"user_id": user, "item_id": "another variant", "text": "secret  WORDS"},
            own | {"user_id": "a twin", "item_id": "a variant", "text": "Secret words!"},
            {"user_id": "else", "item_id": "a variant", "text": "Fine", "rating": 3, "time": "2023-01-02"},
            *(
                {"user_id": f"far {n}", "item_id": "far", "text": str(n), "rating": other, "time": "2023-01-03"}
                for n in range(3)
            ),
        ]
        prepared, _ = created("dattn", pd.concat([REVIEWS, pd.DataFrame(rows)]), window=window, min_count=1)
        reviews = prepared.split.examples
        target = (reviews.users == reviews.user_ids.row(user)) & (reviews.items == reviews.item_ids.row("a variant"))
        return prepared, prepared.collate(np.flatnonzero(target), np.random.default_rng(0))

    (prepared, low), (_, high) = inputs(1, other=5), inputs(5, other=1)
    assert high.ratings > low.ratings + 2
    assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(tensors(low), tensors(high), strict=True))
    assert low.items.counts.item() == 1
    for texts, side in (low[:2], low[2:4]):
        read = texts.words[torch.isin(texts.owners, side.rows[side.mask])]
        assert prepared.lexicon.words.row("secret") not in read


def test_a_held_out_copy_of_a_training_review_is_not_measured():
    first = REVIEWS.sort_values("time").iloc[:1]
    prepared, summary = created("dattn", pd.concat([REVIEWS, first.assign(item_id="variant", time="2030-01-01")]))
    assert (
        prepared.split.examples.item_ids.row("variant")
        not in prepared.split.examples.items[prepared.split.parts[Part.TEST]]
    )
    assert summary.left_out == {"held-out reviews that copy a training review, from measuring": 1}


def test_the_bias_baseline_is_ridge_regression():
    reviews = created("dattn", REVIEWS)[0].task.stored.reviews
    design = np.hstack([np.eye(len(reviews.user_ids))[reviews.users], np.eye(len(reviews.item_ids))[reviews.items]])
    penalties = np.diag([5] * len(reviews.user_ids) + [10] * len(reviews.item_ids))
    mean = reviews.ratings.mean()
    biases = np.linalg.solve(design.T @ design + penalties, design.T @ (reviews.ratings - mean))
    assert bias_model(reviews, reviews, (5, 10)) == pytest.approx(mean + design @ biases, abs=1e-6)


OLD = {"reviewerID": "U", "asin": "0439893577", "overall": 4.0, "reviewText": "Good", "unixReviewTime": 1500000000}
NEW = {"user_id": "U", "asin": "B1", "parent_asin": "0439893577", "rating": 4.0, "title": "Hi", "text": "Good"}
YELP = {"user_id": "U", "business_id": "0439893577", "stars": 4.0, "text": "Good", "date": 1500000000}


@pytest.mark.parametrize(
    ("format_", "files"),
    [
        (
            "amazon",
            {
                "Toys_5.json.gz": OLD | {"style": {"Size": "S"}},
                "meta_Toys.json.gz": {"asin": "0439893577", "title": "Toy"},
            },
        ),
        ("amazon", {"Toys.jsonl.gz": NEW | {"timestamp": 1500000000000}, "meta_Toys.jsonl.gz": NEW | {"title": "Toy"}}),
        (
            "yelp",
            {
                "yelp_academic_dataset_review.json.gz": YELP,
                "yelp_academic_dataset_business.json.gz": YELP | {"name": "Toy"},
            },
        ),
    ],
)
def test_published_review_files(tmp_path, format_, files):
    for name, row in files.items():
        (tmp_path / name).write_bytes(gzip.compress(json.dumps(row).encode()))
    reviews, items = read_dataset(Source(tmp_path, format_), RatingTask.layout(RatingSettings())).tables.values()
    assert reviews.frame.drop(columns="time").to_numpy().tolist() == [["U", "0439893577", "4.0", "Good"]]
    assert reviews.numbers("time").tolist() == [1500000000]
    assert items.frame.to_numpy().tolist() == [["0439893577", "Toy"]]


@pytest.mark.parametrize(
    ("reviews", "message"),
    [
        (REVIEWS.assign(rating="five"), "'rating' is not a number"),
        (REVIEWS.assign(rating=3), "every training 'rating' is the same"),
        (REVIEWS.assign(text="same"), "copies a training review's text"),
        (REVIEWS.drop(columns="text"), "no column 'text'"),
    ],
)
def test_data_that_cannot_train_a_model_is_refused(reviews, message):
    with pytest.raises(UserError, match=message):
        created("dattn", reviews)
