from heedful.tasks.clicks import sample
from tests.contract.users import histories_in, to_periods

NEW = {"item_id": "new", "title": "Org7 and Org8 meet", "mentions": [{"entity_id": "org:7", "text": "Org7"}]}
NEW["mentions"].append({"entity_id": "org:8"})
PROBES = [
    sample.REQUEST,
    {"history": ["news-6", NEW, "news-12"], "candidates": ["news-18", "news-19", NEW]},
    {"user_id": "reader-3", "recent": ["news-5"], "candidates": ["news-1", "news-2", "news-3"]},
    {"history": ["news-4"], "candidates": ["news-10"]},
]


def generate(signal):
    return sample.generate(100, signal=signal)


def tied(data):
    return data | {"impressions": to_periods(data["impressions"], 3)}


def snapshots(data):
    """One table holds every impression, and a request has its user's clicks from strictly before it."""
    rows, requests = data["impressions"], {}
    for time, shown in rows.groupby("time"):
        histories = histories_in(rows[(rows["time"] < time) & (rows["clicked"] == 1)])
        for user, own in shown.groupby("user_id"):
            requests[f"{user}@{time}"] = {
                "user_id": user,
                "history": histories.get(user, []),
                "candidates": list(own["item_id"]),
            }
    yield rows, requests


def training_step(model, network, examples, rng):
    """Each request holds the clicks from strictly before its impression."""
    log, items = model.split.examples, model.task.store.items
    (shown, clicked), clicks = log.offered(examples), log.clicks.timeline
    logits = network(*model.step(examples, shown, clicked)[:4]).logits.double()
    slope, intercept = model.calibration(network)
    for n, impression in enumerate(examples):
        user = log.users[impression]
        times = clicks.times[clicks.events.owners == user]
        history = [items[item] for item in clicks.events[user][times < log.times[impression]]]
        candidates = [items[item] for item in shown[n]]
        scores = (slope * logits[n] + intercept).sigmoid().tolist()
        yield {"history": history, "candidates": candidates}, dict(zip(candidates, scores, strict=False))
