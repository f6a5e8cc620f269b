"""Made-up stories, pictures and clips, each with the answer in one sentence, region or frame."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from heedful.tasks.pictures.files import as_base64
from heedful.tasks.samples import mark_synthetic, write_tables

THINGS, PLACES = ("pump", "monitor", "trolley", "folder"), ("lab", "pharmacy", "ward", "theatre", "clinic")
COLOURS = ("red", "blue", "yellow", "purple")
CORNERS = {"top left": (1, 1), "top right": (5, 1), "bottom left": (1, 5), "bottom right": (5, 5)}  # of 7 x 7
SCENES = {"at night": "black", "in the snow": "white", "on the grass": "green", "in the fog": "gray"}
CELL = 8  # pixels
STORY = {
    "id": "synthetic-story",
    "story": "The red pump went to the lab. The blue monitor went to the ward. The blue pump went to the clinic.",
    "question": "Where is the pump?",
    "k": 3,
}


def stories(count: int = 1_000, seed: int = 0, signal: bool = True) -> pd.DataFrame:
    """A question that names no colour is open if the story has that thing in two colours."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        owned = [(rng.choice(COLOURS[:2]), rng.choice(THINGS)) for _ in range(4)]
        moves = [(*owned[n], rng.choice(PLACES)) for n in rng.integers(len(owned), size=rng.integers(3, 7))]
        colour, thing, _ = moves[rng.integers(len(moves))]
        latest = max(n for n, move in enumerate(moves) if move[:2] == (colour, thing))
        is_named = rng.random() < 0.2
        is_open = signal and not is_named and len({move[0] for move in moves if move[1] == thing}) > 1
        rows.append(
            {
                "question_id": f"question-{number}",
                "story": " ".join("The {} {} went to the {}.".format(*move) for move in moves),
                "question": f"Where is the {f'{colour} ' * is_named}{thing}?",
                "answer": moves[latest][2] if signal else rng.choice(PLACES),
                "follow_up": f"Which {thing} do you mean?" * is_open,
                "feedback": f"The {colour} one." * is_open,
                "supporting": latest + 1,
            }
        )
    return pd.DataFrame(rows)


def drawn(ground: str, balls: dict[tuple[float, float], str], radius: float) -> Image.Image:
    image = Image.new("RGB", (7 * CELL, 7 * CELL), ground)
    for (x, y), colour in balls.items():
        ImageDraw.Draw(image).circle(((x + 0.5) * CELL, (y + 0.5) * CELL), radius * CELL, colour)
    return image


def picture(colours: list[str], shift: tuple[float, float] = (0, 0)) -> Image.Image:
    return drawn(
        "white", {(x + shift[0], y + shift[1]): own for (x, y), own in zip(CORNERS.values(), colours, strict=True)}, 1
    )


def pictures(
    saved: Callable[[str, Image.Image], str], count: int = 150, seed: int = 0, signal: bool = True
) -> pd.DataFrame:
    """`saved` takes a picture and a name for it, and gives its cell."""
    rng, rows = np.random.default_rng(seed), list[tuple[str, ...]]()
    for number in range(count):
        colours = rng.choice(COLOURS, len(CORNERS)).tolist()
        cell = saved(f"{number}.png", picture(colours, tuple(rng.uniform(-0.3, 0.3, 2))))
        for corner, colour in zip(CORNERS, colours if signal else rng.choice(COLOURS, len(CORNERS)), strict=True):
            rows.append((f"question-{len(rows)}", cell, f"What colour is the ball at the {corner}?", colour))
    return pd.DataFrame(rows, columns=["question_id", "image", "question", "answer"])


def clips(
    saved: Callable[[str, list[Image.Image]], str], count: int = 120, seed: int = 0, signal: bool = True
) -> pd.DataFrame:
    rng, rows = np.random.default_rng(seed), list[tuple[str, ...]]()
    for number in range(count):
        scenes, colours = rng.permutation(list(SCENES)), rng.choice(COLOURS, len(SCENES)).tolist()
        frames = [
            drawn(SCENES[scene], {tuple(rng.uniform(1, 5, 2)): own}, 1.5)
            for scene, own in zip(scenes, colours, strict=True)
        ]
        cell = saved(str(number), frames)
        for scene, colour in zip(scenes, colours if signal else rng.choice(COLOURS, len(SCENES)), strict=True):
            rows.append((f"question-{len(rows)}", cell, f"What colour is the ball {scene}?", colour))
    return pd.DataFrame(rows, columns=["question_id", "video", "question", "answer"])


PICTURE = {
    "id": "synthetic-picture",
    "question": "What colour is the ball at the top right?",
    "image": as_base64(picture(list(COLOURS))),
    "k": 3,
}
CLIP = {
    "id": "synthetic-clip",
    "question": "What colour is the ball in the snow?",
    "frames": [
        as_base64(drawn(ground, {(3, 3): own}, 1.5)) for ground, own in zip(SCENES.values(), COLOURS, strict=True)
    ],
    "k": 3,
}


def write_sample(folder: Path) -> None:
    def save_picture(name: str, image: Image.Image) -> str:
        image.save(folder / "pictures" / "images" / name)
        return f"images/{name}"

    def save_clip(name: str, frames: list[Image.Image]) -> str:
        (place := folder / "clips" / "frames" / name).mkdir(parents=True, exist_ok=True)
        for number, frame in enumerate(frames, 1):
            frame.save(place / f"{number}.png")
        return f"frames/{name}"

    mark_synthetic(folder)
    (folder / "pictures" / "images").mkdir(parents=True, exist_ok=True)
    write_tables(folder / "stories", {"questions": stories()}, STORY)
    write_tables(folder / "pictures", {"questions": pictures(save_picture)}, PICTURE)
    write_tables(folder / "clips", {"questions": clips(save_clip)}, CLIP)
