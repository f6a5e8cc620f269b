"""`--format parallel`: two text files whose names differ by a suffix, and whose lines belong together."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.features.splits import part_named_in
from heedful.tables.files import opened_text, plain_name
from heedful.tables.limits import bounded_lines
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.texts.pairs import ID, PAIRS

USUAL = (("src", "tgt"), ("src", "trg"), ("source", "target"))


def read_parallel(path: Path, summary: Summary, languages: Sequence[str]) -> dict[str, Table]:
    """A folder, or a source's file. One without its target's has empty targets, so that it can be scored."""
    folder = path if path.is_dir() else path.parent
    every = [own for own in sorted(folder.iterdir()) if own.is_file() and own.name[0] not in ".~"]
    files = {name_of(own): own for own in every}
    suffixes = {suffix for _, suffix in files}
    if len(languages) not in (0, 2):
        raise UserError("Give two languages, the source's and then the target's, as in --set languages=de,en.")
    source, target = map(str.lower, languages or next((own for own in USUAL if own[0] in suffixes), ("", "")))
    sources = [own for (_, suffix), own in files.items() if suffix == source] if path.is_dir() else [path]
    if not sources:
        raise UserError(
            f"--format parallel needs files like train.de and train.en, and their order as --set languages=de,en. "
            f"The files in {folder} end in: {', '.join(sorted(suffixes)[:20])}."
        )
    frames, read = [], {*sources}
    for file in sources:
        (stem, suffix), lines = name_of(file), lines_of(file)
        other = files.get((stem, target)) if suffix == source else None
        if len(targets := lines_of(other) if other else []) != len(lines):
            lines, targets = trimmed(lines), trimmed(targets)
        if other and len(lines) != len(targets):
            raise UserError(
                f"{file} has {len(lines):,} lines and {other} has {len(targets):,}. They must have as many."
            )
        numbers = range(1, len(lines) + 1)
        columns = {ID: [f"{file.name}:{n}" for n in numbers], "source": lines, "target": targets or ""}
        frames.append(pd.DataFrame(columns, index=numbers, dtype=str).assign(part=part_named_in(stem)))
        read.add(other or file)
    if unread := [own.name for own in every if own not in read and name_of(own)[1] in (source, target)] * path.is_dir():
        summary.notes.append(f"Not read: {', '.join(unread[:10])}.")
    advice = "Name the files like train.de and train.en, and give --set languages=de,en."
    return {PAIRS: Table(pd.concat(frames), str(path), advice={"target": advice})}


def name_of(file: Path) -> tuple[str, str]:
    """train.de, train.de.gz and train.de.txt are all ("train", "de"), and src-train.txt is ("train", "src")."""
    name = re.sub(r"^(src|tgt)[-_](.*)", r"\2.\1", plain_name(file).name.removesuffix(".txt"))
    stem, _, suffix = name.rpartition(".")
    return stem, suffix


def lines_of(file: Path) -> list[str]:
    with opened_text(file) as text:
        return [line.strip() for line in bounded_lines(text, str(file))]


def trimmed(lines: list[str]) -> list[str]:
    """Without any empty ones at the end."""
    return lines[: max((number for number, line in enumerate(lines, 1) if line), default=0)]
