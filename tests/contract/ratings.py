from heedful.tasks.ratings import sample
from tests.contract.users import to_periods

PROBES = [
    sample.REQUEST | {"explain_top": 10},
    {
        "user_id": "reviewer-2",
        "recent": [{"item_id": "x", "rating": 3, "text": "Stage"}],
        "candidates": ["gear-2", "new"],
    },
    {"history": [{"item_id": "gear-9", "rating": 1}], "candidates": ["gear-7"]},
]


def generate(signal):
    return sample.generate(signal=signal)


def tied(data):
    return data | {"reviews": to_periods(data["reviews"], 30)}


def snapshots(data):
    """Each review is rated from the stored ones."""
    rows = data["reviews"].sort_values("time").tail(1_000)
    for _, own in rows.groupby(rows.groupby("user_id").cumcount()):  # an answer is found by its user
        yield own, {row.user_id: {"user_id": row.user_id, "candidates": [row.item_id]} for row in own.itertuples()}


def training_step(model, network, examples, rng):
    """The model stores these very reviews, and has to leave each out of its own prediction."""
    reviews, scale = model.task.stored.reviews, model.task.stored.scale
    ratings = scale.restored(network(*model.collate(examples, rng)[:4]).ratings.numpy())
    for row, rating in zip(examples, ratings, strict=True):
        item = reviews.item_ids[reviews.items[row]]
        yield {"user_id": reviews.user_ids[reviews.users[row]], "candidates": [item]}, {item: rating}
