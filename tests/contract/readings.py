import numpy as np

from heedful.tasks.texts import sample
from tests.contract import titles
from tests.contract.stories import tied

__all__ = ["tied"]

PROBES = [
    {"series": sample.SERIES["series"]},
    {"series": {"flow": [30, 22, None, 31], "zzyzx": [1], "temperature": [60]}, "candidates": ["The flow dips."]},
]


def generate(signal):
    return sample.series(240, signal=signal)


def as_request(channels):
    return {"series": {name: [None if np.isnan(own) else own for own in values] for name, values in channels.items()}}


def snapshots(data):
    rows = data["series"].groupby("series_id")
    yield data["series"], {id_: as_request(own.groupby("name")["value"].agg(list)) for id_, own in rows}


def training_step(*arguments):
    return titles.training_step(*arguments, as_request)
