from heedful.tasks.ratings import sample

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


def training_step(experiment, network, examples, rng):
    """The model stores these very reviews, and has to leave each out of its own prediction."""
    reviews = experiment.stored
    ratings = reviews.on_scale(network(*experiment.batch(examples, rng)[:4]).ratings.numpy())
    for row, rating in zip(examples, ratings, strict=True):
        item = reviews.item_ids[reviews.items[row]]
        yield {"user_id": reviews.user_ids[reviews.users[row]], "candidates": [item]}, {item: rating}


BARE = [
    {"user_id": "reviewer-1", "candidates": ["gear-6", "gear-7"]},
    {"history": [{"item_id": "gear-1", "rating": 2, "text": "It isn't for travel"}], "candidates": ["gear-2"]},
    {"history": [], "candidates": ["gear-2"]},
]
