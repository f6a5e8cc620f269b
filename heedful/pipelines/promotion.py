"""`--promote-if-better`: a new version against the champion."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from heedful.bundle import read_manifest
from heedful.errors import UserError
from heedful.evaluation.calibration import is_recalibrated
from heedful.evaluation.result import Promotion, Result
from heedful.pipelines.compare import compare_on
from heedful.pipelines.registry.store import Store
from heedful.progress import say
from heedful.tables.dataset import Source


def challenge(result: Result, source: Source, reading: Mapping[str, Any], device: str) -> None:
    """Notes the outcome in the result, and in its run."""
    store = Store()
    assert result.version and result.run_id
    result.promotion = decision(store, result, source, reading, device)
    if result.promotion.promoted and result.champion != result.version:
        if store.promote(result.name, result.version, in_place_of=result.champion):
            result.champion = result.version
        else:
            result.promotion.promoted, result.promotion.why = False, "The champion changed while they were compared."
            result.champion = int(store.find(result.name).version)
    store.tag_run(result.run_id, "heedful.promotion", result.promotion.why)


def decision(store: Store, result: Result, source: Source, reading: Mapping[str, Any], device: str) -> Promotion:
    if result.champion == result.version:
        return Promotion(promoted=True, why="There was no champion.")
    new, old = (f"{result.name}/{version}" for version in (result.version, result.champion))
    say(f"Comparing {new} with the champion, {old}.")
    try:
        found = compare_on(new, old, source, reading, device)
    except UserError as error:
        return Promotion(promoted=False, why=f"It could not be compared with the champion. {error}")
    if found.is_no_worse and is_recalibrated(read_manifest(store.locate(result.name, result.champion).folder)):
        cure = f"Run `heedful calibrate {new} DATA --promote`, with the same --flag and --coverage."
        why = f"{found.verdict} But the champion is calibrated to local data, and this version is not. {cure}"
        return Promotion(promoted=False, why=why, comparison=found)
    too_far = " Its figure is too far below the champion's." * (not found.is_no_worse)
    return Promotion(promoted=found.is_no_worse, why=found.verdict + too_far, comparison=found)
