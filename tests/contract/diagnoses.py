from heedful.tasks.diagnoses import sample

PROBES = [
    sample.REQUEST,
    {"history": [{"codes": ["ICD9:428.0"]}]},
    {"history": [{"codes": ["250.40", "401.9", "428.0"]}, {"codes": ["585.3"]}, {"codes": ["I21.4", "I10", "I50.9"]}]},
    {"history": [{"codes": [code, "401.9"], "time": -day} for day, code in enumerate(["486", "496", "311"] * 3)]},
]


def generate(signal):
    return sample.generate(800, signal=signal)


def training_step(experiment, network, examples, rng):
    """The scores of one training step, and for each a request that holds only what came before its answer."""
    batch = experiment.batch(examples, rng)
    scores = network(batch.lineages, batch.visits).log_odds.sigmoid().tolist()
    cohort, cut, labels = experiment.cohort, experiment.examples.take(examples), experiment.encoder.labels.ids
    for start, end, row in zip(cut.starts, cut.ends, scores, strict=True):
        history = [visit.model_dump() for visit in cohort.request(range(start, end)).history]
        yield {"history": history, "candidates": labels}, dict(zip(labels, row, strict=True))


BARE = [{"history": [{"codes": ["I10", "I50.9"], "time": f"2020-0{n}-01", "system": "icd10"} for n in (1, 3)], "k": 99}]
