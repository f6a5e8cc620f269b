import base64
import io

from PIL import Image, ImageSequence

from heedful.tasks.pictures.files import as_base64, from_base64
from heedful.tasks.questions import sample
from tests.contract import stories
from tests.contract.stories import tied

__all__ = ["tied"]

PROBES = [
    {key: sample.CLIP[key] for key in ("question", "frames")},
    {"question": "What colour is the ball at night?", "frames": sample.CLIP["frames"][1::-1], "candidates": ["red"]},
]


def as_cell(name, frames):
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=100)
    return f"data:image/gif;base64,{base64.b64encode(gif.getvalue()).decode()}"


def frames_in(gif):
    return [as_base64(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(gif)))]


def generate(signal):
    return {"questions": sample.clips(as_cell, 140, signal=signal)}


def snapshots(data):
    rows = data["questions"]
    frames = {cell: frames_in(from_base64(cell)) for cell in rows["video"].unique()}
    yield rows, {row.question_id: {"question": row.question, "frames": frames[row.video]} for row in rows.itertuples()}


def training_step(*arguments):
    return stories.training_step(*arguments, lambda row: {"frames": frames_in(row.value)})
