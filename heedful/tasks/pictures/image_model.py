"""A frozen image model, which gives a picture's regions and the attributes that it detects there."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageColor
from pydantic import BaseModel, Field
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.features.images import PIXELS, pixels_of, plain_colours, regions_of
from heedful.features.pretrained import from_pretrained
from heedful.features.reduction import Projection
from heedful.ragged import Floats, Ints
from heedful.tables.table import content_hash
from heedful.tasks.frozen import digest_of, frozen, load_frozen, save_frozen

NAME, LOADER = "image_model", "AutoModelForImageClassification"
DETECTED = 3
COLOURS = ("black", "white", "gray", "red", "green", "blue", "yellow", "orange", "purple", "brown", "pink", "cyan")


class ImageSettings(BaseModel):
    image_model: str = Field(
        "microsoft/resnet-50", description="A Hugging Face image classifier's name or folder, or `pixels` for colours."
    )


class Seen(NamedTuple):
    regions: Floats  # REGIONS x features, in half precision
    attributes: Ints  # the likeliest, or -1
    chances: Floats


@dataclass(frozen=True)
class ImageModel:
    """Without a network it sees plain colours, and detects those that cover most of the picture."""

    network: Any = None
    levels: Any = None  # the mean and deviation of each channel, as the network wants them

    @classmethod
    def named(cls, source: str) -> ImageModel:
        if source == PIXELS:
            return cls()
        if "ForImageClassification" not in str(from_pretrained("AutoConfig", source, NAME).architectures):
            raise UserError(f"image_model={source} is not an image classifier, as microsoft/resnet-50 is.")
        network, processor = (from_pretrained(loader, source, NAME) for loader in (LOADER, "AutoImageProcessor"))
        return cls(frozen(network), [processor.image_mean, processor.image_std])

    def save(self, contents: Contents) -> None:
        if self.network:
            save_frozen(contents, NAME, self.network, levels=json.dumps(self.levels))

    @classmethod
    def load(cls, contents: Contents) -> ImageModel:
        if NAME not in contents.encoders.tables:
            return cls()
        network, texts = load_frozen(contents, NAME, LOADER)
        return cls(network, json.loads(texts["levels"]))

    def digests_with(self, pictures: pd.Index) -> dict[str, str]:
        """Of itself and of some pictures' digests, for a checkpoint."""
        network = digest_of(self.network) if self.network else ""
        return {"image_model": network, "pictures": str(content_hash(pd.Series(pictures)).sum())}

    def to(self, device: torch.device | str) -> None:
        if self.network:
            self.network.to(device)

    @property
    def attributes(self) -> list[str]:
        if not self.network:
            return list(COLOURS)
        names = self.network.config.id2label
        return [names[row].partition(",")[0] for row in range(len(names))]

    def __call__(self, image: Image.Image) -> Seen:
        """One at a time, since features that are rounded must not depend on the other pictures of a batch."""
        pixels = pixels_of([image])
        if self.network:
            mean, deviation = torch.tensor(self.levels)[..., None, None]
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                output = self.network(((pixels - mean) / deviation).to(self.network.device), output_hidden_states=True)
            grid, chances = output.hidden_states[-1], output.logits[0].softmax(0).cpu()
        else:
            palette = torch.tensor(list(map(ImageColor.getrgb, COLOURS))) / 255
            nearest = (pixels[0, :, 2::4, 2::4].flatten(1).T[:, None] - palette).square().sum(-1).argmin(1)
            grid, chances = plain_colours(pixels), nearest.bincount(minlength=len(COLOURS)) / len(nearest)
        likeliest, rows = (
            own[:DETECTED].numpy() for own in F.pad(chances, (0, DETECTED)).sort(descending=True, stable=True)
        )
        return Seen(regions_of(grid)[0], np.where(likeliest > 0.01, rows, -1), likeliest)


def save_projection(contents: Contents, projection: Projection) -> None:
    """Of its features, as training fitted it."""
    contents.encoders.arrays |= {f"projection.{name}": own for name, own in projection._asdict().items()}


def load_projection(contents: Contents) -> Projection:
    return Projection(*(contents.encoders.arrays[f"projection.{name}"] for name in Projection._fields))
