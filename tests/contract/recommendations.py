import pandas as pd

from heedful.tasks.recommendations import sample
from tests.contract.users import histories_in, to_periods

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
    step, log = model.collate(examples, rng), model.split.examples
    starts, ids = model.history_starts(log.timeline.events.offsets[model.users[examples]], examples), log.item_ids.array
    for start, place, scores, targets in zip(
        starts, examples, network(step.histories, step.pool), step.targets, strict=True
    ):
        history = ids[model.items[start:place]].tolist()
        answers = {ids[model.items[place]]: scores[targets[0]].item()}
        assert answers.keys().isdisjoint(history)
        yield {"user_id": log.user_ids[model.users[place]], "history": history, "candidates": list(answers)}, answers
