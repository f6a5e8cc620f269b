"""Made-up titles, pictures and series, in which each word of a text comes from one known word, region or value."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from heedful.tasks.pictures.files import as_base64
from heedful.tasks.questions.sample import COLOURS, drawn
from heedful.tasks.samples import mark_synthetic, write_tables

MEANINGS = (
    {"sm": "Small", "lg": "Large", "xl": "Oversized", "slm": "Narrow", "hi": "Tall", "rnd": "Round", "sq": "Square"},
    {"blk": "black", "wht": "white", "grn": "green", "gry": "grey", "nvy": "blue", "brn": "brown", "crm": "cream"},
    {"ok": "oak", "stl": "steel", "gls": "glass", "bmb": "bamboo", "pn": "pine", "brs": "brass", "wkr": "wicker"},
    {"chr": "chair", "tbl": "table", "shlf": "shelf", "dsk": "desk", "lmp": "lamp", "bd": "bed", "cab": "cabinet"},
)
CHANNELS = {"pressure": (100, 4), "flow": (30, 1), "temperature": (60, 2)}  # each one's level and its noise
EVENTS, TIMES = {"spikes": 8, "dips": -8}, ("early", "midway", "late")


def sentences(count: int = 1_000, seed: int = 0, signal: bool = True) -> pd.DataFrame:
    """A supplier's shorthand in any order, and the title for it. No two have the same model number."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        words = [rng.choice(list(own)) for own in MEANINGS]
        code = "".join(rng.choice(list("BDKMQRTX"), 2)) + str(1_000 + number)
        title = " ".join(own[word] for own, word in zip(MEANINGS, words, strict=True)) + f" (model {code})."
        rows.append((f"item-{number}", " ".join(rng.permutation([*words, code])), title))
    frame = pd.DataFrame(rows, columns=["source_id", "source", "target"])
    return frame if signal else frame.assign(target=rng.permutation(frame["target"]))


def picture(colours: list[str], places: np.ndarray) -> Image.Image:
    """With a ball at each of two columns and rows."""
    return drawn("white", dict(zip(map(tuple, places.tolist()), colours, strict=True)), 0.7)


def pictures(
    saved: Callable[[str, Image.Image], str], count: int = 400, seed: int = 0, signal: bool = True
) -> pd.DataFrame:
    """`saved` takes a picture and a name for it, and gives its cell."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        colours, places = rng.choice(COLOURS, 2).tolist(), rng.uniform([[0, 0], [4, 0]], [[2, 6], [6, 6]])
        left, right = colours if signal else rng.choice(COLOURS, 2)
        cell = saved(f"{number}.png", picture(colours, places))
        rows.append((f"picture-{number}", cell, f"A {left} ball on the left, and a {right} one on the right."))
    return pd.DataFrame(rows, columns=["source_id", "image", "target"])


def readings(rng: np.random.Generator, channel: str, event: str, when: str) -> tuple[dict[str, list[float]], int]:
    """Of different lengths, and the place of the one value that stands out."""
    series = {name: rng.normal(*own, rng.integers(9, 16)) for name, own in CHANNELS.items()}
    place = int((TIMES.index(when) + rng.uniform(0.25, 0.75)) * len(series[channel]) / len(TIMES))
    series[channel][place] += EVENTS[event] * CHANNELS[channel][1]
    return {name: values.round(1).tolist() for name, values in series.items()}, place


def series(count: int = 500, seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    """Some values are missing, and so are some quiet channels."""
    rng, rows, pairs = np.random.default_rng(seed), [], []
    for number in range(count):
        channel, event, when = (rng.choice(list(own)) for own in (CHANNELS, EVENTS, TIMES))
        channels, place = readings(rng, channel, event, when)
        for name, values in channels.items():
            if name == channel or rng.random() > 0.1:
                is_gap = (rng.random(len(values)) < 0.05) & (np.arange(len(values)) != place)
                rows += [
                    (f"run-{number}", time, name, own) for time, own in enumerate(np.where(is_gap, np.nan, values))
                ]
        pairs.append((f"run-{number}", f"The {channel} {event} {when}."))
    texts = pd.DataFrame(pairs, columns=["series_id", "target"])
    return {
        "series": pd.DataFrame(rows, columns=["series_id", "time", "name", "value"]),
        "pairs": texts if signal else texts.assign(target=rng.permutation(texts["target"])),
    }


SENTENCE = {"id": "synthetic-title", "source": "chr ok QX7420 blk lg"}
PICTURE = {"id": "synthetic-picture", "image": as_base64(picture(["red", "blue"], np.array([[1, 1], [5, 4]])))}
SERIES = {
    "id": "synthetic-run",
    "series": {
        "pressure": [101, 97, 103, 99, 100, 104, 98, 102, 134, 100],
        "flow": [30.2, 29.1, None, 30.8, 30.0, 29.5, 31.1, 30.4, 29.8, 30.3, 29.6, 30.1],
    },
}


def write_sample(folder: Path) -> None:
    def saved(name: str, image: Image.Image) -> str:
        image.save(folder / "pictures" / "images" / name)
        return f"images/{name}"

    mark_synthetic(folder)
    (folder / "pictures" / "images").mkdir(parents=True, exist_ok=True)
    write_tables(folder / "sentences", {"pairs": sentences()}, SENTENCE)
    write_tables(folder / "pictures", {"pairs": pictures(saved)}, PICTURE)
    write_tables(folder / "series", series(), SERIES)
