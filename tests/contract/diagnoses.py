from collections import defaultdict

from heedful.tasks.diagnoses import sample

PROBES = [
    sample.REQUEST,
    {"history": [{"codes": ["ICD9:428.0"]}]},
    {"history": [{"codes": ["250.40", "401.9", "428.0"]}, {"codes": ["585.3"]}, {"codes": ["I21.4", "I10", "I50.9"]}]},
    {"history": [{"codes": [code, "401.9"], "time": -day} for day, code in enumerate(["486", "496", "311"] * 3)]},
]


def generate(signal):
    return sample.generate(800, signal=signal)


def tied(data):
    """Dates to the year, so that most visits share their time with another."""
    visits, outcomes = data["visits"], data["outcomes"].assign(time=data["outcomes"]["time"].str[:4] + "-06-01")
    numbers = visits.groupby("patient_id")["time"].rank(method="dense").astype(int)
    visits = visits.assign(visit_id=numbers + 7, time=visits["time"].str[:4] + "-06-01")
    return data | {"visits": visits, "outcomes": outcomes.drop_duplicates(["patient_id", "time"], keep="last")}


def snapshots(data):
    """Each patient's visits up to each time."""
    for time in data["visits"]["time"].unique():
        known, requests = data["visits"][data["visits"]["time"] <= time], {}
        visits = defaultdict(list)
        for row in known.sample(frac=1, random_state=0).to_dict("records"):
            visits[row["patient_id"], row["visit_id"]].append(row)
        for (patient, visit_id), rows in visits.items():
            visit = {
                "time": rows[0]["time"],
                "visit_id": visit_id,
                "codes": [f"{r['system']}:{r['code']}" for r in rows],
            }
            visit["attributes"] = {name: rows[0][name] for name in ("age", "discharge") if name in rows[0]}
            requests.setdefault(patient, {"history": []})["history"].append(visit)
        yield {"visits": known}, requests


def training_step(model, network, examples, rng):
    """The scores of one training step, and for each a request that holds only what came before its answer."""
    step = model.collate(examples, rng)
    scores = network(step.lineages, step.patients).log_odds.sigmoid().tolist()
    cut, labels = model.examples.take(examples), model.task.encoder.labels.ids
    for start, end, row in zip(cut.starts, cut.ends, scores, strict=True):
        history = [visit | {"time": str(visit["time"])} for visit in model.split.examples.cohort.entries(start, end)]
        yield {"history": history, "candidates": labels}, dict(zip(labels, row, strict=True))
