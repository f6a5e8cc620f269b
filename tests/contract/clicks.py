from heedful.tasks.clicks import sample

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


def training_step(experiment, network, examples, rng):
    """Each request holds the clicks from strictly before its impression."""
    log, items = experiment.log, experiment.catalogue.items
    shown, clicked = log.offered(examples)
    logits = network(*experiment.step(examples, shown, clicked)[:4]).logits.double()
    slope, intercept = experiment.calibration(network)
    for n, impression in enumerate(examples):
        user = log.users[impression]
        times = log.clicks.times[log.clicks.events.owners == user]
        history = [items[item] for item in log.clicks.events[user][times < log.times[impression]]]
        candidates = [items[item] for item in shown[n]]
        scores = (slope * logits[n] + intercept).sigmoid().tolist()
        yield {"history": history, "candidates": candidates}, dict(zip(candidates, scores, strict=False))


BARE = [{"user_id": "reader-2", "candidates": ["news-9", "news-1"], "k": 1}, {"history": [], "candidates": ["news-2"]}]
