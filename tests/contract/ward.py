"""The diagnoses task with measurements too."""

from heedful.tasks.diagnoses import sample
from tests.contract import diagnoses, hospital


def series(*values, day="2021-05-2{}T08:00", **fields):
    return [{"time": day.format(n), "value": value, **fields} for n, value in enumerate(values)]


PROBES = [
    hospital.PROBES[2] | {"measurements": {"Creatinine": series(0.8, 1.1, 1.5), "Heart rate": series(88, 71)}},
    {
        "measurements": {
            "creatinine": series(70, 97, 130, unit="umol/L"),
            "Urine nitrite": series("negative", "Positive"),
        }
    },
    hospital.PROBES[1],
    {"history": [{"codes": ["I10"]}], "measurements": {"Creatinine": series(1.2, "<0.7", 0.9, 1.0, 0.8)[::-1]}},
]


def generate(signal):
    return sample.with_measurements(hospital.generate(signal), signal=signal)


def tied(data):
    measured = data["measurements"]
    return diagnoses.tied(data) | {"measurements": measured.assign(time=measured["time"].str[:4] + "-05-31T08:00")}


def snapshots(data):
    for tables, requests in diagnoses.snapshots(data):
        known = data["measurements"][data["measurements"]["time"] <= tables["visits"]["time"].max()]
        for row in known.drop_duplicates().sample(frac=1, random_state=0).to_dict("records"):
            measured = requests.setdefault(row.pop("patient_id"), {}).setdefault("measurements", {})
            measured.setdefault(row.pop("name"), []).append(row)
        yield tables | {"measurements": known}, requests


def training_step(model, network, examples, rng):
    for example, (request, scores) in zip(
        examples, diagnoses.training_step(model, network, examples, rng), strict=True
    ):
        measured = model.series.entries(example)
        written = {name: [entry | {"time": str(entry["time"])} for entry in own] for name, own in measured.items()}
        yield request | {"measurements": written}, scores
