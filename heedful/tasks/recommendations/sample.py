"""A synthetic shop. Each user buys one kind of thing, mostly in one colour, which only a patch of its picture shows."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from heedful.features.images import GRID
from heedful.tasks.samples import write_tables

KINDS = ("lamp", "chair", "rug", "vase")
COLOURS = {"red": (220, 30, 30), "green": (20, 170, 60), "blue": (30, 60, 220)}
MATERIALS = ("handmade", "recycled", "imported", "vintage", "flat-packed")
N_ITEMS, N_UNSOLD = 132, 12
REQUEST = {"id": "synthetic-visitor", "history": ["item-0", "item-12"], "k": 3, "explain_top": 1}


def patch_of(item: int) -> int:
    """The region of the item's picture that holds its colour."""
    return int(np.random.default_rng(item).integers(GRID * GRID))


def picture(item: int, size: tuple[int, int] = (84, 126)) -> Image.Image:
    greys = np.random.default_rng(item).integers(110, 146, (GRID, GRID), dtype=np.uint8)
    image = Image.fromarray(greys).resize(size, Image.Resampling.BILINEAR).convert("RGB")
    (row, column), (width, height) = divmod(patch_of(item), GRID), (side / GRID for side in size)
    box = (column * width, row * height, (column + 1) * width - 1, (row + 1) * height - 1)
    ImageDraw.Draw(image).ellipse(box, fill=list(COLOURS.values())[item % len(COLOURS)])
    return image


def generate(n_users: int = 400, seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    """Item n is of kind n % 4 and colour n % 3. Nobody has bought the last twelve."""
    rng, sold = np.random.default_rng(seed), np.arange(N_ITEMS - N_UNSOLD)
    rows = []
    for user in range(n_users):
        liking = np.where(sold % len(KINDS) == user % len(KINDS), 15, 1) * np.where(sold % 3 == user % 3, 15, 1)
        chances = liking / liking.sum() if signal else None
        for item in rng.choice(sold, rng.integers(4, 10), replace=False, p=chances):
            time = pd.Timestamp("2024-01-01") + pd.Timedelta(minutes=rng.integers(200 * 1440))
            rows.append((f"shopper-{user}", f"item-{item}", str(time)))
    tags = [(f"item-{n}", tag) for n in range(N_ITEMS) for tag in (KINDS[n % len(KINDS)], str(rng.choice(MATERIALS)))]
    titles = [(f"item-{n}", f"{KINDS[n % len(KINDS)].title()} {n}") for n in range(N_ITEMS)]
    return {
        "interactions": pd.DataFrame(rows, columns=["user_id", "item_id", "time"]),
        "items": pd.DataFrame(titles, columns=["item_id", "title"]),
        "components": pd.DataFrame(tags, columns=["item_id", "component"]),
    }


def with_prices(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return tables | {"items": tables["items"].assign(price=[10 + 7 * item % 90 for item in range(N_ITEMS)])}


def with_pictures(tables: dict[str, pd.DataFrame], folder: Path) -> dict[str, pd.DataFrame]:
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    paths = [f"pictures/{item}.png" for item in range(N_ITEMS)]
    for item, path in enumerate(paths):
        picture(item).save(folder / path)
    return tables | {"items": tables["items"].assign(image=paths)}


def write_sample(folder: Path) -> None:
    write_tables(folder, with_pictures(with_prices(generate()), folder), REQUEST)
