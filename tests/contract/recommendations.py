import torch

from heedful.tasks.recommendations import sample

PROBES = [
    sample.REQUEST | {"explain_top": 10},
    {"history": ["item-5"]},
    {"user_id": "shopper-3", "recent": ["item-125"]},
    {
        "history": [{"item_id": f"item-{n}", "time": -n} for n in (1, 13, 26, 37, 49)],
        "candidates": ["item-61", "item-2"],
    },
]


def generate(signal):
    return sample.generate(signal=signal)


def training_step(experiment, network, examples, rng):
    """Each request holds the user's items before the first one to be predicted."""
    batch, items, events = experiment.batch(examples, rng), experiment.catalogue.items, experiment.events
    pool = [items[item] for item in batch.pool.ids]
    for place, scores, targets in zip(examples, network(*batch[:7]), batch.targets, strict=True):
        user = events.users[place]
        history = events.table["item_id"].iloc[events.offsets[user] : place].tolist()
        answers = {pool[column]: scores[column].item() for column in torch.unique(targets)}
        assert answers.keys().isdisjoint(history)
        yield {"user_id": events.user_ids[user], "history": history, "candidates": list(answers)}, answers


BARE = [{"user_id": "shopper-1", "recent": ["item-130"], "k": 500}, {"history": []}, {"history": ["item-1", "item-2"]}]
