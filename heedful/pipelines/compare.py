"""Two models measured on the same rows, on which neither was trained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from heedful.bundle import read_manifest
from heedful.errors import NothingUnseen, UserError
from heedful.evaluation.calibration import is_recalibrated
from heedful.evaluation.head_to_head import HeadToHead, head_to_head
from heedful.evaluation.metrics import Evaluation
from heedful.features.splits import Part
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.model_on_data import ModelOnData
from heedful.pipelines.registry.references import Reference, locate
from heedful.ragged import Ints
from heedful.tables.dataset import Data, Source, TableSource
from heedful.tables.table import content_hash
from heedful.tasks.registry import models

LEAST_PEOPLE = 20
TRUTHS_CHECKED = 2_000


def compare(
    a: Reference,
    b: Reference,
    data: Data,
    *,
    unseen: bool = False,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> HeadToHead:
    """A gain is positive where `a` is better. `unseen` is your word that neither was trained on anyone in the data."""
    try:
        return compare_on(a, b, Source(data, format, columns or {}, tables or {}), settings or {}, device, unseen)
    except NothingUnseen as error:
        raise UserError(f"{error}{' If neither was trained on anyone here, give --unseen.' * (not unseen)}") from None


def compare_on(
    a: Reference, b: Reference, source: Source, settings: Mapping[str, Any], device: str, unseen: bool = False
) -> HeadToHead:
    with cpu_threads():
        located = [locate(name) for name in (a, b)]
        if len({models().get(read_manifest(own.folder).model) for own in located}) > 1:
            raise UserError(f"{a} and {b} are models of different tasks.")
        first, second = (ModelOnData.read(own, source, settings, device) for own in located)
        problem = NothingUnseen("")
        for pair, how in versions_of(first, second):
            for by_digest in (True, False) if any(model.has_own_parts for model in pair) else (False,):
                try:
                    evaluations = on_common_rows([model.with_bundle(model.bundle) for model in pair], by_digest, unseen)
                except NothingUnseen as error:
                    problem = error
                else:
                    how += " That neither saw them rests on --unseen." * unseen
                    if any(is_recalibrated(model.bundle.manifest) for model in pair):
                        how += " Some of the rows may have served to calibrate."
                    return head_to_head(*evaluations, name_of(first, a), name_of(second, b), how)
    raise NothingUnseen(f"No rows are known on which both models can be measured fairly. {problem}")


def name_of(model: ModelOnData, given: Reference) -> str:
    return str(given if model.located.version is None else model.located)


def versions_of(*pair: ModelOnData) -> Iterator[tuple[list[ModelOnData], str]]:
    """The models as they are served, and then as they were before they were trained again on their held-out rows."""
    yield list(pair), "Both were measured as they are served."
    if refitted := [model for model in pair if model.bundle.manifest.measured_facts is not None]:
        who = "Both were" if len(refitted) > 1 else f"{refitted[0].located} was"
        yield [model.before_refit() for model in pair], f"{who} measured before the refit."


def on_common_rows(pair: list[ModelOnData], by_digest: bool, unseen: bool) -> tuple[Evaluation, Evaluation]:
    (examples, rows), (other_examples, other_rows) = (unseen_by(model, by_digest, unseen) for model in pair)
    keys, other_keys = pair[0].task.identify(examples), pair[1].task.identify(other_examples)
    places = pd.Index(hashes_of(other_keys)[other_rows]).get_indexer(hashes_of(keys)[rows])
    rows, other_rows = rows[places >= 0], other_rows[places[places >= 0]]
    if (n_people := keys["id"].iloc[rows].nunique()) < LEAST_PEOPLE:
        raise NothingUnseen(
            f"Only {n_people} people here have rows that neither has seen, and {LEAST_PEOPLE} are needed."
        )
    ours, theirs = pair[0].evaluate(examples, rows), pair[1].evaluate(other_examples, other_rows)
    count = ours.requests.count
    if (count, len(ours.people)) != (theirs.requests.count, len(theirs.people)) or any(
        ours.truth(n) != theirs.truth(n) for n in range(0, count, 1 + count // TRUTHS_CHECKED)
    ):
        raise NothingUnseen("They do not predict the same thing: their labels or horizons differ.")
    return ours, theirs


def unseen_by(model: ModelOnData, by_digest: bool, unseen: bool) -> tuple[Any, Ints]:
    if by_digest and model.has_own_parts:
        return model.own_parts(Part.TEST)
    examples, rows = model.held_out()
    is_vouched = unseen and model.digest != model.bundle.manifest.data_digest
    return examples, rows if is_vouched else model.task.unseen(examples, rows)


def hashes_of(keys: pd.DataFrame) -> np.ndarray:
    """Examples that look alike are told apart by their order."""
    hashes = pd.Series(content_hash(keys))
    return content_hash(pd.DataFrame({"hash": hashes, "repeat": hashes.groupby(hashes).cumcount()}))
