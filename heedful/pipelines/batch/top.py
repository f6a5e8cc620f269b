"""`--top`: every request is scored, and only those with the highest scores are explained and written, highest first."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heedful.errors import UserError
from heedful.pipelines.batch.forms import Entry, Form, as_lines
from heedful.pipelines.shares import share_in
from heedful.progress import say
from heedful.ragged import Floats, Ints, Ragged, offsets_of


@dataclass(frozen=True)
class Top:
    share: float | None
    count: int | None

    @classmethod
    def of(cls, given: str | int) -> Top:
        if (text := str(given).strip()).isdecimal() and int(text):
            return cls(None, int(text))
        if share := share_in(text):
            return cls(share, None)
        raise UserError("--top takes a share such as 10%, or a number such as 50.")

    def chosen(self, scores: list[Floats]) -> list[Ints]:
        """Each partition's requests to write. Those without a score stay, so that their errors are seen."""
        every = np.concatenate([np.zeros(0), *scores])
        is_kept, n_scored = np.isnan(every), np.count_nonzero(~np.isnan(every))
        count = min(n_scored, self.count or math.ceil(round((self.share or 0) * n_scored, 9)))
        is_kept[(-every).argsort(kind="stable")[:count]] = True
        say(f"Keeping the {count:,} highest of {n_scored:,} scores.")
        places = Ragged(np.arange(len(every)), offsets_of(list(map(len, scores))))
        kept = Ragged(places.places, places.offsets).where(is_kept)
        return [kept[number] for number in range(len(scores))]


def leading_score(entry: Entry) -> float:
    return predictions[0]["score"] if (predictions := entry.answer.get("predictions")) else np.nan


def as_scores(entries: Iterable[Entry]) -> bytes:
    return np.fromiter(map(leading_score, entries), float).tobytes()


def as_entries(entries: Iterable[Entry]) -> bytes:
    return as_lines(answer | {"line": line} for answer, line in entries)


def write_sorted(parts: Iterable[Path], form: Form, output: Path) -> None:
    """From parts of `as_entries`, to one part of the form. Memory holds only each line's place and score."""
    places, scores = [], []
    for part in parts:
        with part.open("rb") as file:
            for line in iter(file.readline, b""):
                places.append((part, file.tell() - len(line)))
                scores.append(leading_score(entry_in(line)))

    def in_order() -> Iterator[Entry]:
        for part, offset in (places[n] for n in (-np.array(scores)).argsort(kind="stable")):
            with part.open("rb") as file:
                file.seek(offset)
                yield entry_in(file.readline())

    entries = in_order()
    with output.open("wb") as target:
        for first in entries:
            target.write(form.encoded(itertools.chain([first], entries)))


def entry_in(line: bytes) -> Entry:
    answer = json.loads(line)
    return Entry(answer, answer.pop("line"))
