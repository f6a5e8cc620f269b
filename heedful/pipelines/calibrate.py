"""A new version of a model, with risks that fit local data, and with a threshold or label sets if they are wanted."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from heedful import home
from heedful.bundle import FORMAT_VERSION, Bundle, BundlePart, write_bundle
from heedful.errors import NothingUnseen, UserError
from heedful.evaluation import metrics
from heedful.evaluation.calibration import TABLE, Pairs, Recalibration
from heedful.evaluation.decisions import estimates
from heedful.evaluation.metrics import Evaluation, Metric
from heedful.evaluation.result import Calibrated, Result
from heedful.explain.predictor import AnyPredictor
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.pipelines.destination import Destination, write_with_report
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.model_on_data import ModelOnData
from heedful.pipelines.registry.references import Reference, locate
from heedful.pipelines.shares import share_in
from heedful.progress import progress
from heedful.ragged import Floats, Ints, objects, sorted_set
from heedful.tables.dataset import Data, Source, TableSource
from heedful.tables.table import content_hash
from heedful.version import VERSION

MAX_PAIRS = 5_000_000
LEAST_PEOPLE, ENOUGH_UNSEEN = 11, 500
SEED = 7_919  # of the thirds, which must not follow a training's split


def calibrate(
    name: Reference,
    data: Data,
    *,
    flag: str | float | None = None,
    coverage: str | float | None = None,
    unseen: bool = False,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    promote: bool = False,
    output: str | PathLike[str] | None = None,
) -> Result:
    """`flag` is a share such as "10%", or a risk such as 0.3. A third of the people are kept for measuring."""
    level, covered = fraction("--flag", flag, "10%, or a risk such as 0.3"), fraction("--coverage", coverage, "90%")
    folder = Destination.of(output, promote).output
    with cpu_threads():
        given = ModelOnData.read(
            locate(name), Source(data, format, columns or {}, tables or {}), settings or {}, device
        )
        served, earlier = (
            own.with_bundle(with_recalibration(own.bundle, None)) for own in (given, given.before_refit())
        )
        if not (calibrates := served.task.CALIBRATES):
            raise UserError(
                f"The scores of {given.bundle.manifest.model} are not probabilities, so it cannot be calibrated."
            )
        model, examples, rows = rows_to_use(served, earlier, unseen)
        thirds = content_hash(model.task.identify(examples)["id"].iloc[rows], SEED) % 3
        if len(sorted_set(thirds)) < 3:
            raise UserError("There are too few people here to calibrate on.")
        labels, pairs = pairs_of(model.evaluate(examples, rows[thirds > 0]), model.predictor, calibrates)
        recalibration = fitted(labels, pairs, level, "%" in str(flag), covered)
        better = model.with_bundle(with_recalibration(model.bundle, recalibration))
        evaluation = better.evaluate(examples, rows[thirds == 0])
        model.dataset.summary.show(model.dataset.synthetic)
        record, bundle = better.record(evaluation), with_recalibration(served.bundle, recalibration)
        held_out = pairs_of(evaluation, model.predictor, calibrates, labels)[1]
    record.result.calibration = figures_of(recalibration, held_out, str(model.located))
    record.result.synthetic |= bundle.manifest.synthetic
    record.split = "By person: two thirds calibrate the model, and the figures are from the other third."
    bundle.record = record.model_dump(mode="json")
    if bundle.manifest.measured_facts is not None:
        bundle.measured = with_recalibration(earlier.bundle, recalibration).contents
    if folder:
        return write_with_report(bundle, folder)
    from heedful.pipelines.registry.store import Store

    with home.scratch_folder() as scratch:
        write_bundle(bundle, scratch)
        return Store(create=True).register(scratch, model.located.name, promote)


def rows_to_use(served: ModelOnData, earlier: ModelOnData, unseen: bool) -> tuple[ModelOnData, Any, Ints]:
    """A model's risks are too sure of the people whom it was trained on. After a refit those are all the people of its
    data, so their risks come from the model before it.
    """
    if earlier.has_own_parts:
        return earlier, *earlier.own_parts(Part.VALIDATION, Part.TEST)
    examples, rows = served.held_out()
    for model in () if unseen else (served, earlier):
        with suppress(NothingUnseen):
            known = model.task.unseen(examples, rows)
            if len(known) == len(rows) or model.task.identify(examples)["id"].iloc[known].nunique() >= ENOUGH_UNSEEN:
                what = "examples that the model may have been trained on: see --unseen"
                model.dataset.summary.leave_out(what, len(rows) - len(known))
                return model, examples, known
    return served, examples, rows


def fraction(option: str, given: str | float | None, example: str) -> float | None:
    if given is None:
        return None
    with suppress(ValueError):
        if 0 < (value := share_in(str(given)) or float(given)) < 1:
            return value
    raise UserError(f"{option} takes a share such as {example}.")


def with_recalibration(bundle: Bundle, recalibration: Recalibration | None) -> Bundle:
    """In place of any that it had. The copy is private, since a bundle does not record whether it must be."""
    own = bundle.contents.calibration
    part = BundlePart(own.arrays, {name: table for name, table in own.tables.items() if name != TABLE}, True)
    contents = replace(bundle.contents, calibration=part, facts=dict(bundle.contents.facts))
    if recalibration:
        recalibration.save(contents)
    changes = {"format_version": FORMAT_VERSION, "heedful_version": VERSION}
    return replace(bundle, manifest=bundle.manifest.model_copy(update=changes), contents=contents)


def pairs_of(
    evaluation: Evaluation, predictor: AnyPredictor, calibrates: str, labels: Vocabulary | None = None
) -> tuple[Vocabulary, Pairs]:
    """From as many examples, drawn at random, as fit in memory."""
    order = np.random.default_rng(0).permutation(evaluation.requests.count).tolist()
    ids, names, risks, truths = [], [], [], list[float]()
    for number, scores in zip(
        order, progress(predictor.scores(map(evaluation.requests.at, order)), "Scoring"), strict=True
    ):
        truth = evaluation.truth(number)
        known = truth.values if truth.others is None else dict.fromkeys(scores, truth.others) | truth.values
        ids.append((truth.id, len(known)))
        names += [label if label in scores else None for label in known]
        risks += [scores.get(label, 0.0) for label in known]
        truths += known.values()
        if len(names) > MAX_PAIRS:
            break
    if labels is None:
        labels = Vocabulary.of(filter(None, names) if calibrates == "each label" else ())
    people, sizes = zip(*ids, strict=True)
    examples = np.arange(len(sizes)).repeat(sizes)
    who = content_hash(pd.Series(people, dtype=str)).astype(np.int64)[examples]
    return labels, Pairs(who, examples, labels.rows(pd.Series(objects(names))), np.array(risks), np.array(truths))


def fitted(
    labels: Vocabulary, pairs: Pairs, level: float | None, is_share: bool, coverage: float | None
) -> Recalibration:
    """With a coverage, half the people fit the lines, and the others set the sets' cutoff."""
    fits = pairs.people % 2 == 0 if coverage else np.ones(len(pairs.people), dtype=bool)
    if min(len(sorted_set(pairs.people[fits & (pairs.truth == value)])) for value in (0, 1)) < LEAST_PEOPLE:
        raise UserError(
            f"Calibrating needs {LEAST_PEOPLE} people with a true label and as many without. Give more data."
        )
    recalibration = Recalibration.fit(labels, pairs.where(fits))
    if level:
        recalibration = recalibration.flagging_share(level, pairs) if is_share else recalibration.flagging_from(level)
    return recalibration.covering(coverage, pairs.where(~fits)) if coverage else recalibration


def figures_of(recalibration: Recalibration, before: Pairs, source: str) -> Calibrated:
    """Over all labels, from each example's sums."""
    after, thresholds = recalibration.applied(before), recalibration.thresholds
    people, firsts = before.people, np.unique(before.examples, return_index=True)[1]

    def share(top: Floats, bottom: Floats) -> Metric:
        tops, bottoms = (np.add.reduceat(values * 1.0, firsts) for values in (top, bottom))
        return Metric(lambda weights: metrics.ratio(weights @ tops, weights @ bottoms))

    truth, ones = before.truth, np.ones(len(people))
    wanted = {
        "observed": share(truth, ones),
        "predicted_before": share(before.risks, ones),
        "predicted": share(after.risks, ones),
    }
    if thresholds is not None:
        flagged = (after.risks >= thresholds[after.labels]) * ones
        hits = flagged * truth
        wanted |= {"flagged": share(flagged, ones), "sensitivity": share(hits, truth), "ppv": share(hits, flagged)}
    if recalibration.least_in_set is not None:
        in_set, is_first = (
            (after.risks >= recalibration.least_in_set) * ones,
            np.diff(before.examples, prepend=-1) * ones,
        )
        wanted |= {"coverage": share(in_set * truth, truth), "set_size": share(in_set, is_first.clip(0, 1))}
    names = recalibration.labels.ids or ["*"]
    return Calibrated(
        of=source,
        thresholds=None if thresholds is None else dict(zip(names, thresholds.tolist(), strict=False)),
        least_in_set=recalibration.least_in_set,
        figures=estimates(wanted, people[firsts]),
    )
