"""`--format coco`: JSON files with `images` and their `annotations`, which have captions."""

from collections import defaultdict
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from heedful.errors import UserError
from heedful.features.splits import SPELLINGS, Part, part_named_in
from heedful.tables.files import plain_name, read_text
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.texts.pairs import ID, PAIRS


class Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str


class Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    caption: str | None


class Captions(BaseModel):
    images: list[Image]
    annotations: list[Annotation] = []


def read_coco(path: Path, summary: Summary) -> dict[str, Table]:
    """A file, or the folder that has both the pictures and the files. A row is a caption, or a picture with none."""
    folder, found = path if path.is_dir() else path.parent, defaultdict(list)
    for file in sorted(folder.rglob("*")):
        found[file.name].append(file.relative_to(folder).as_posix())
    rows = []
    for file in (
        caption_files(path, [folder / own for places in found.values() for own in places]) if path.is_dir() else [path]
    ):
        given, captions = captions_in(file), defaultdict(list)
        for annotation in given.annotations:
            captions[annotation.image_id].append((annotation.caption or "").strip())
        for image in given.images:
            place = place_of(image.file_name.replace("\\", "/"), found, file.relative_to(folder))
            rows += [
                (place, place, text, part_named_in(str(file.relative_to(folder))))
                for text in captions.get(image.id, [""])
            ]
        unlisted = captions.keys() - {image.id for image in given.images}
        summary.leave_out("captions whose picture is not among `images`", sum(len(captions[own]) for own in unlisted))
    frame = pd.DataFrame(rows, index=range(1, len(rows) + 1), columns=[ID, "image", "target", "part"], dtype=str)
    if not any(name.rpartition("/")[2] in found for name in frame["image"]):
        raise UserError(
            f"None of the pictures is in or below {folder}. Give the folder that holds both them and the captions."
        )
    if not ((frame["part"] == "test") & (frame["target"] != "")).any():  # COCO's own test part has no captions
        frame["part"] = frame["part"].mask(frame["part"].map(SPELLINGS) == Part.VALIDATION, "test")
    return {PAIRS: Table(frame, str(path))}


def caption_files(folder: Path, files: list[Path]) -> list[Path]:
    every = sorted(own for own in files if plain_name(own).suffix == ".json" and not own.name.startswith("."))
    for word in ("caption", "annotation", ""):
        if named := [own for own in every if word in own.name.lower()]:
            return named
    raise UserError(f"--format coco needs a file like captions_train.json, and there is none in or below {folder}.")


def captions_in(file: Path) -> Captions:
    try:
        return Captions.model_validate_json(read_text(file))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        where = "".join(f"/{step}" for step in problem["loc"])
        raise UserError(f"{file} is not a COCO caption file. {where}{': ' * bool(where)}{problem['msg']}.") from None


def place_of(name: str, found: dict[str, list[str]], file: Path) -> str:
    """A `file_name` seldom says which folder it is in. Where several have it, the caption file's own path may."""
    places = [own for own in found.get(name.rpartition("/")[2], ()) if f"/{own}".endswith(f"/{name}")]
    if name in places or not places:
        return name
    if len(places) > 1:
        places = [own for own in places if Path(own).parent.name.lower() in str(file).lower()]
        if len(places) != 1:
            raise UserError(f"{file}: several folders have a picture {name[:200]}. Put its folder in `file_name`.")
    return places[0]
