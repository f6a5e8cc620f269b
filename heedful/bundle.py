"""The only reader and writer of a trained model's files: JSON, safetensors and Parquet, and never a pickle."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from heedful.errors import UserError
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.ragged import Ragged

FORMAT_VERSION = 4  # of the files. What a model keeps in them has a version of its own
EXTRAS = "extras"  # among its facts: the extras of this package without which it cannot be opened
MANIFEST = "manifest.json"
RECORD = "metrics.json"
WEIGHTS = "weights.safetensors"
PARTS = ("encoders", "store", "calibration")
MEASURED = "measured."  # begins the files that hold where the model before its refit differs
CHECKPOINTS = ".checkpoints"  # in a bundle's folder while it trains
DRAFT, REPLACED = ".writing-", ".replaced-"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    heedful_version: str
    name: str
    model: str
    model_format: int = 1
    settings: dict[str, Any]
    seed: int
    data_digest: str
    synthetic: bool
    refitted: bool = False  # trained again, on the held-out rows too, after being measured
    revised: bool = False  # by `update` or `forget`, so that it no longer holds just its training data
    facts: dict[str, Any] = {}
    measured_facts: dict[str, Any] | None = None  # of the model before that, where it is kept
    measured_lacks: list[str] = []  # the arrays and tables that only the later model has
    checksums: dict[str, str] = {}
    checksum: str | None = None  # of the rest of the manifest, from format 3


@dataclass
class BundlePart:
    arrays: dict[str, NDArray] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    names_people: bool = False  # so only its owner may read the bundle

    def put_vocabulary(self, name: str, ids: Iterable[str], /, **columns: Sequence[Any]) -> None:
        self.tables[name] = pd.DataFrame({"id": pd.array(list(ids), dtype="str"), **columns})

    def put_people(self, name: str, ids: Iterable[str]) -> None:
        self.put_vocabulary(name, ids)
        self.names_people = True

    def vocabulary(self, name: str) -> Vocabulary:
        return Vocabulary(self.tables[name]["id"].tolist())

    def ids(self, name: str) -> Ids:
        return Ids(self.tables[name]["id"].tolist())

    def put_ragged(self, name: str, ragged: Ragged) -> None:
        self.arrays |= {f"{name}.values": ragged.values.astype(np.int32), f"{name}.offsets": ragged.offsets}

    def ragged(self, name: str) -> Ragged:
        return Ragged(self.arrays[f"{name}.values"].astype(np.int64), self.arrays[f"{name}.offsets"])


@dataclass
class Contents:
    """The store and the calibration have files of their own, so either can be replaced without training again."""

    weights: dict[str, NDArray]
    encoders: BundlePart = field(default_factory=BundlePart)  # what was fitted before the network, and feeds it
    store: BundlePart = field(default_factory=BundlePart)  # items, users, histories and baselines
    calibration: BundlePart = field(default_factory=BundlePart)
    facts: dict[str, Any] = field(default_factory=dict)  # small values, which the manifest holds

    @property
    def parts(self) -> dict[str, BundlePart]:
        return {name: getattr(self, name) for name in PARTS}

    @property
    def names(self) -> set[str]:
        return {name for part in self.parts.values() for name in (*part.arrays, *part.tables)}

    def beyond(self, other: Contents) -> Contents:
        """Without the arrays and tables that the other has too."""

        def differing(own: dict[str, Any], theirs: dict[str, Any], equal: Callable[[Any, Any], bool]) -> dict[str, Any]:
            return {key: value for key, value in own.items() if key not in theirs or not equal(value, theirs[key])}

        parts = {
            name: BundlePart(
                differing(own.arrays, theirs.arrays, np.array_equal),
                differing(own.tables, theirs.tables, pd.DataFrame.equals),
            )
            for (name, own), theirs in zip(self.parts.items(), other.parts.values(), strict=True)
        }
        return Contents(self.weights, **parts, facts=self.facts)


@dataclass
class Bundle:
    manifest: Manifest
    contents: Contents
    record: dict[str, Any] = field(default_factory=dict)  # how training went, and what was measured
    measured: Contents | None = None  # the model before its refit, so that others can be compared with it


def check_destination(folder: Path) -> None:
    if re.match(r"[\w+]{2,}:/", folder.as_posix()):
        raise UserError("This output is a folder, and cannot be a URL.")
    if folder.exists() and (not folder.is_dir() or {*folder.iterdir()} - {folder / CHECKPOINTS, *leftovers(folder)}):
        raise UserError(f"{folder} already holds something. Name a new or empty folder.")


def leftovers(folder: Path) -> list[Path]:
    """What a process left that was killed while it wrote a bundle: files that it had moved in, and then its draft."""
    drafts, moved = list(folder.glob(f"{DRAFT}*")), []
    for draft in drafts:
        with suppress(FileNotFoundError, ValidationError):
            listed = Manifest.model_validate_json((draft / MANIFEST).read_bytes()).checksums
            moved += [path for path in folder.iterdir() if path.name in listed and checksum(path) == listed[path.name]]
    return moved + drafts


def check_outside_bundles(output: Path) -> None:
    file = output.resolve()
    if file.exists() and (file.parent / WEIGHTS).exists() and file in files_of(file.parent):
        raise UserError(f"{output} is a part of a model's bundle. Name another output file.")


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """The manifest is moved in last, so a folder that has one is whole."""
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path in leftovers(folder):
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT) as scratch:
        draft = Path(scratch)
        write_contents(bundle.contents, draft)
        if bundle.measured:
            write_contents(bundle.measured.beyond(bundle.contents), draft, MEASURED)
        (draft / RECORD).write_text(json.dumps(bundle.record, indent=2), encoding="utf-8")
        checksums = {path.name: checksum(path) for path in sorted(draft.iterdir())}
        facts = {"facts": bundle.contents.facts, "measured_facts": bundle.measured and bundle.measured.facts}
        lacks = sorted(bundle.contents.names - bundle.measured.names) if bundle.measured else []
        manifest = bundle.manifest.model_copy(update=facts | {"measured_lacks": lacks, "checksums": checksums})
        manifest.checksum = own_checksum(json.loads(manifest.model_dump_json()))
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
        for name in (*checksums, MANIFEST):
            if any(part.names_people for part in bundle.contents.parts.values()):
                (draft / name).chmod(0o600)
            (draft / name).rename(folder / name)


def replace_bundle(folder: Path, source: Path) -> None:
    """Two renames put a whole bundle in the place of another. Whatever else is in the folder stays."""
    draft, former = (folder.with_name(f"{prefix}{folder.name}") for prefix in (DRAFT, REPLACED))
    clear_replaced(folder)
    shutil.copytree(
        folder,
        draft,
        symlinks=True,
        ignore=lambda place, _: [f.name for f in files_of(folder)] * (place == str(folder)),
    )
    for file in files_of(source):
        shutil.copyfile(file, draft / file.name)
        shutil.copymode(folder / MANIFEST, draft / file.name)
    folder.rename(former)
    draft.rename(folder)
    clear_replaced(folder)


def clear_replaced(folder: Path) -> None:
    """Also what a killed process left, which may hold a user who was to be forgotten."""
    for prefix in (DRAFT, REPLACED):
        if (left := folder.with_name(f"{prefix}{folder.name}")).exists():
            shutil.rmtree(left)


def write_contents(contents: Contents, folder: Path, prefix: str = "") -> None:
    write_arrays(contents.weights, folder / f"{prefix}{WEIGHTS}")
    for name, part in contents.parts.items():
        write_arrays(part.arrays, folder / f"{prefix}{name}.safetensors")
        for stem, table in part.tables.items():
            path = folder / f"{prefix}{name}.{stem}.parquet"
            table.to_parquet(path, index=False, compression="zstd", use_dictionary=False)


def write_arrays(arrays: dict[str, NDArray], path: Path) -> None:
    path.write_bytes(safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in arrays.items()}))


def read_manifest(folder: Path) -> Manifest:
    """The manifest, once every file that it lists has been found unchanged."""
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} is not a bundle: it has no {MANIFEST}. `heedful train --output DIR` writes one.")
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The bundle {folder} has format {stored['format_version']}, and this Heedful reads formats up to "
                f"{FORMAT_VERSION}. Upgrade Heedful."
            )
        manifest = Manifest.model_validate(stored)
    except (ValueError, TypeError, KeyError, ValidationError):
        raise UserError(f"The bundle {folder} is damaged: {MANIFEST} cannot be read. Copy it again.") from None
    for name, expected in manifest.checksums.items():
        if Path(name).name != name or not (folder / name).is_file() or checksum(folder / name) != expected:
            raise UserError(f"The bundle {folder} is damaged: {name} is missing or has changed. Copy it again.")
    if is_edited(stored, folder):
        raise UserError(f"The bundle {folder} is damaged: {MANIFEST} has changed. Copy it again, or train again.")
    return manifest


def is_edited(manifest: dict[str, Any], folder: Path) -> bool:
    if manifest["format_version"] >= 3:
        return manifest.get("checksum") != own_checksum(manifest)
    # Older manifests have no checksum, but the record has one, and repeats the settings.
    return read_record(folder)["settings"] != manifest["settings"] | {
        key: manifest.get(key) for key in ("model", "seed")
    }


def own_checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest | {"checksum": None}, sort_keys=True).encode()).hexdigest()


def read_bundle(folder: Path) -> Bundle:
    manifest = read_manifest(folder)
    return Bundle(manifest, read_contents(folder, manifest), read_record(folder))


def read_before_refit(folder: Path, bundle: Bundle) -> Bundle | None:
    if (facts := bundle.manifest.measured_facts) is None:
        return None
    own = read_contents(folder, bundle.manifest, MEASURED)
    for part, later in zip(own.parts.values(), bundle.contents.parts.values(), strict=True):
        part.arrays, part.tables = later.arrays | part.arrays, later.tables | part.tables
        for name in bundle.manifest.measured_lacks:
            part.arrays.pop(name, None)
            part.tables.pop(name, None)
    manifest = bundle.manifest.model_copy(update={"facts": facts, "refitted": False})
    return Bundle(manifest, replace(own, facts=facts), bundle.record)


def read_contents(folder: Path, manifest: Manifest, start: str = "") -> Contents:
    def part(arrays: str, prefix: str) -> BundlePart:
        files = (name for name in manifest.checksums if name.startswith(prefix) and name.endswith(".parquet"))
        tables = {Path(name).stem.removeprefix(prefix): pd.read_parquet(folder / name) for name in files}
        return BundlePart(safetensors.numpy.load_file(folder / f"{arrays}.safetensors"), tables)

    if manifest.format_version >= 4:
        encoders, store, calibration = (part(f"{start}{name}", f"{start}{name}.") for name in PARTS)
    else:  # the same things under the same names, all together
        encoders = store = calibration = part("arrays", "")
    weights = safetensors.numpy.load_file(folder / f"{start}{WEIGHTS}")
    return Contents(weights, encoders, store, calibration, manifest.facts)


def read_record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RECORD).read_bytes())


def files_of(folder: Path) -> list[Path]:
    """The bundle's own files, without anything else that was put beside them."""
    return [folder / name for name in (*read_manifest(folder).checksums, MANIFEST)]


def copy_bundle(folder: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for file in files_of(folder):
        shutil.copyfile(file, destination / file.name)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
