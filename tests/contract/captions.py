import base64

from heedful.tasks.pictures.files import as_base64
from heedful.tasks.texts import sample
from tests.contract import titles
from tests.contract.pictures import as_cell, tied

__all__ = ["tied"]

PROBES = [
    {"image": sample.PICTURE["image"]},
    {"image": as_base64(sample.drawn("gray", {(3, 3): "blue"}, 2).resize((20, 30))), "candidates": ["A blue zzyzx."]},
]


def generate(signal):
    return {"pairs": sample.pictures(as_cell, 200, signal=signal)}


def snapshots(data):
    yield data["pairs"], data["pairs"].set_index("source_id")[["image"]].to_dict("index")


def training_step(*arguments):
    return titles.training_step(*arguments, lambda value: {"image": base64.b64encode(value).decode()})
