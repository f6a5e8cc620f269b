import pandas as pd

from heedful.tasks.recommendations import sample
from heedful.tasks.recommendations.links import Links
from tests.contract.users import histories_in, to_periods

PROBES = [
    sample.REQUEST | {"explain_top": 10},
    {"history": ["item-5"]},
    {"user_id": "shopper-3", "recent": ["item-125"]},
    {
        "history": [{"item_id": f"item-{n}", "time": -n} for n in (1, 13, 26, 37, 49)],
        "candidates": ["item-61", "item-2"],
    },
    {"history": ["item-3", {"item_id": "unlisted", "tags": ["vase", "vintage"]}], "filter": {"tag": ["vase", "rug"]}},
]


def generate(signal):
    return sample.generate(signal=signal)


def tied(data):
    return data | {"interactions": to_periods(data["interactions"], 25)}


def snapshots(data):
    """The rows before each of the last times, with an empty one for a user who has none."""
    rows = data["interactions"]
    users = rows[["user_id"]].drop_duplicates()
    for time in sorted(rows["time"].unique())[-2:]:
        histories = histories_in(known := rows[rows["time"] < time])
        requests = {user: {"user_id": user, "history": histories.get(user, [])} for user in users["user_id"]}
        yield pd.concat([known, users]), requests


def training_step(model, network, examples, rng):
    """Each request holds the user's items before the first one to be predicted."""
    model.links = model.links and Links(model.links.rows, model.links.strengths)  # with each user's own, as in serving
    step, log, ids = model.collate(examples, rng), model.examples, model.task.store.items.array
    starts = model.history_starts(log.firsts[examples], examples)
    for start, place, scores, targets in zip(starts, examples, network(*step[:3]), step.targets, strict=True):
        history = ids[log.items[start:place]].tolist()
        answers = {ids[log.items[place]]: scores[targets[0]].item()}
        assert answers.keys().isdisjoint(history)
        yield (
            {"user_id": model.task.store.users[log.users[place]], "history": history, "candidates": list(answers)},
            answers,
        )
