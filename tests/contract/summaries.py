from heedful.tasks.summaries import sample
from tests.contract.documents import snapshots, tied

__all__ = ["snapshots", "tied"]

PROBES = [
    {"text": sample.REQUEST["text"], "k": 3},
    {"text": "Zzyzx.\nIn smokers, diet reduced cost. Follow-up lasted days. " + "The groups were alike. " * 9, "k": 2},
    {"text": "We enrolled people. Nurses often suffer from fatigue.", "candidates": ["1"]},
]


def generate(signal):
    return sample.generate(300, signal=signal)


def training_step(model, network, examples, rng):
    model.folds[:] = -1
    step = model.collate(examples, rng)
    scores = model.task.mean + model.task.spread * network(step.words, step.around)
    for text, own in zip(
        model.split.examples.frame["text"].iloc[examples], scores.split(step.counts.tolist()), strict=True
    ):
        yield {"text": text, "k": 99}, {str(place): score for place, score in enumerate(own.tolist())}
