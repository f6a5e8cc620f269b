"""Pictures and clips as a table's cells name them, and as a request sends them."""

import base64
import binascii
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pandas as pd
from PIL import Image
from pydantic import Field, StrictStr

from heedful.bundle import checksum
from heedful.errors import RequestError, UserError
from heedful.features.clips import frame_files
from heedful.features.images import Unreadable, header_of, path_within
from heedful.progress import progress
from heedful.ragged import Objects, objects
from heedful.tables.table import Table

MAX_PICTURE_BYTES, MAX_SENT_PIXELS = 3_000_000, 40_000_000  # each of all a request's pictures together
SIZE_OF_A_PICTURE = 200
MOST_LISTED = 10
DATA_URL = re.compile(r"data:[^,]{0,100};base64,")

T = TypeVar("T")
Source = Path | bytes
SentPicture = Annotated[
    StrictStr, Field(max_length=MAX_PICTURE_BYTES * 4 // 3, json_schema_extra={"contentMediaType": "image/*"})
]


def source_of(cell: str, folder: Path) -> Source:
    """A cell names a file in the data folder, or holds one as a data URL."""
    if DATA_URL.match(cell):
        return from_base64(cell)
    if not (path := path_within(folder, cell)):
        raise Unreadable(f"it is outside the data folder {folder}")
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113  # Path's raise on a long name
        raise Unreadable(f"there is no {cell[:200]} in {folder}")
    return path


def each_read(read: Callable[[Any], T], given: Iterable[tuple[int, Any]], origin: str, column: str) -> Iterator[T]:
    """Of rows' numbers and values. All that cannot be read are found first, so that they can be mended at once."""
    problems = {}
    for row, value in given:
        try:
            own = read(value)
        except Unreadable as error:
            problems[row] = f"in {value.name}, {error}" if isinstance(value, Path) else str(error)
        else:
            yield from () if problems else (own,)
    if problems:
        listed = [f"Row {row}: {problems[row]}." for row in sorted(problems)[:MOST_LISTED]]
        heading = f"{origin}: {len(problems):,} of the cells of '{column}' cannot be read. Mend them, or empty them."
        raise UserError("\n".join([heading, *listed]))


def distinct_pictures(read: Callable[[Any], T], examples: pd.DataFrame, origin: str, column: str) -> Iterator[T]:
    """One for each `copy` among the examples, in their order."""
    firsts = examples.drop_duplicates("copy")[["row", "value"]].to_numpy()
    return each_read(read, progress(firsts, "Encoding pictures"), origin, column)


def values_in(table: Table, column: str, read: Callable[[str], Any]) -> Objects:
    cells = table[column].drop_duplicates()
    values = dict(zip(cells, list(each_read(read, cells.items(), table.origin, column)), strict=True))
    return objects(map(values.get, table[column]))


def sent(pictures: Mapping[str, str]) -> list[bytes]:
    """From their pointers and base64 texts. Only the headers are read."""
    found, pixels = [], 0
    for pointer, text in pictures.items():
        try:
            found.append(from_base64(text))
            with header_of(found[-1]) as header:
                pixels += header.width * header.height
        except Unreadable as error:
            raise RequestError(pointer, f"This picture cannot be read: {error}.") from None
        if pixels > MAX_SENT_PIXELS or sum(map(len, found)) > MAX_PICTURE_BYTES:
            limits = f"{MAX_SENT_PIXELS:,} pixels and {MAX_PICTURE_BYTES:,} bytes"
            raise RequestError(pointer, f"A request's pictures may have {limits} in all. Send smaller ones.")
    return found


def picture_in(image: str | Source | None) -> Source:
    """A request's `image`, which is a path or a file's bytes where it was made from a table."""
    if not image:
        raise RequestError("/image", "This model reads a picture. Give `image`, as base64 text.")
    return sent({"/image": image})[0] if isinstance(image, str) else image


def example_picture() -> str:
    return as_base64(Image.radial_gradient("L").resize((32, 32)))


def digests_of(sources: pd.Series) -> pd.Series:
    """By content, since one scan is often saved under several names."""
    return sources.map({source: digest_of(source) for source in set(sources)})


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(DATA_URL.sub("", text, 1).split()), validate=True)
    except (binascii.Error, ValueError):
        raise Unreadable("it is not base64 text. No address is fetched, and no path opened") from None


def as_base64(image: Image.Image) -> str:
    image.save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()


def digest_of(source: Source | tuple[bytes, ...]) -> str:
    if isinstance(source, Path) and not source.is_dir():
        return checksum(source)
    if not isinstance(source, bytes):
        source = " ".join(map(digest_of, frame_files(source) if isinstance(source, Path) else source)).encode()
    return hashlib.sha256(source).hexdigest()
