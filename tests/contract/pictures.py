import base64

from heedful.tasks.pictures.files import as_base64
from heedful.tasks.questions import sample
from tests.contract import stories
from tests.contract.stories import tied

__all__ = ["tied"]

PROBES = [
    {key: sample.PICTURE[key] for key in ("question", "image")},
    {
        "question": "Is the bottom left zzyzx red or green?",
        "image": as_base64(sample.picture(["red"] * 4).resize((20, 30))),
    },
]


def as_cell(name, image):
    return f"data:image/png;base64,{as_base64(image)}"


def generate(signal):
    return {"questions": sample.pictures(as_cell, 140, signal=signal)}


def snapshots(data):
    yield data["questions"], data["questions"].set_index("question_id")[["question", "image"]].to_dict("index")


def training_step(*arguments):
    return stories.training_step(*arguments, lambda row: {"image": base64.b64encode(row.value).decode()})
