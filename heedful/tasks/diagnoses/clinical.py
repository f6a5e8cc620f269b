"""What TRIPOD+AI asks of a clinical model and can be computed: calibration, thresholds and subgroups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.evaluation import metrics
from heedful.evaluation.calibration import rounded_down
from heedful.evaluation.decisions import (
    GroupFigures,
    OperatingPoint,
    RiskFigures,
    calibration_metrics,
    estimates,
    flag_metrics,
)
from heedful.ragged import Bools, Floats, Ints, sorted_set

SMALLEST_GROUP = 11
TOP_SHARES = (0.05, 0.1, 0.2)
EVERYONE, STORED = "Everyone", "Stored threshold"


@dataclass(frozen=True)
class Risks:
    """One label, on the examples where it is known."""

    predicted: Floats
    truth: Floats
    patients: Ints

    def where(self, keep: Bools | Ints) -> Risks:
        return Risks(self.predicted[keep], self.truth[keep], self.patients[keep])

    def n_patients(self, among: Bools | None = None) -> int:
        return len(sorted_set(self.patients if among is None else self.patients[among]))

    def has_enough(self, among: Bools) -> bool:
        """Both among these examples and among the others."""
        return min(self.n_patients(among), self.n_patients(~among)) >= SMALLEST_GROUP

    @property
    def is_reportable(self) -> bool:
        return self.has_enough(self.truth == 1)


def risk_figures(label: str, risks: Risks, subgroups: pd.DataFrame, stored: float | None) -> RiskFigures:
    """`subgroups` has a row for each example. Every group is flagged at the thresholds that hold for everyone."""
    rules = {} if stored is None else {STORED: stored}
    rules |= {
        f"Top {share:.0%}": rounded_down(float(np.quantile(risks.predicted, 1 - share, method="higher")))
        for share in TOP_SHARES
    }
    line = estimates(calibration_metrics(risks.predicted, risks.truth), risks.patients)
    return RiskFigures(
        label=label,
        overall=group_figures(EVERYONE, risks, rules),
        calibration_slope=line.get("slope"),
        calibration_intercept=line.get("intercept"),
        subgroups={str(column): by_group(groups, risks, rules) for column, groups in subgroups.items()},
    )


def group_figures(name: str, risks: Risks, rules: dict[str, float]) -> GroupFigures:
    flags = {rule: risks.predicted >= threshold for rule, threshold in rules.items()}
    wanted = {rule: flag_metrics(flagged, risks.truth) for rule, flagged in flags.items() if risks.has_enough(flagged)}
    every = {f"{rule} {key}": metric for rule, own in wanted.items() for key, metric in own.items()}
    found = estimates(every | {"auroc": metrics.auroc(risks.predicted, risks.truth)}, risks.patients)
    return GroupFigures(
        group=name,
        patients=risks.n_patients(),
        observed=risks.truth.mean(),
        predicted=risks.predicted.mean(),
        auroc=found["auroc"],
        points=[
            OperatingPoint(rule=rule, threshold=rules[rule], **{key: found[f"{rule} {key}"] for key in own})
            for rule, own in wanted.items()
        ],
    )


def by_group(groups: pd.Series, risks: Risks, rules: dict[str, float]) -> list[GroupFigures]:
    """Small groups are pooled unnamed. A small pool joins another group, or the totals would give it away."""
    members = {str(name): (groups == name).to_numpy() for name in groups.drop_duplicates().sort_values()}
    shown = {name: rows for name, rows in members.items() if risks.where(rows).is_reportable}
    if len(members) > len(shown):
        name, pool = "Small groups", np.any([rows for name, rows in members.items() if name not in shown], axis=0)
        if not risks.where(pool).is_reportable:
            smallest = min(shown, key=lambda name: shown[name].sum())
            name, pool = f"{smallest}, with small groups", pool | shown.pop(smallest)
        shown[name] = pool
    figures = [group_figures(name, risks.where(rows), rules) for name, rows in shown.items() if len(shown) > 1]
    for rule in rules:
        having = [own for own in figures if any(point.rule == rule for point in own.points)]
        if having and len(having) == len(figures) - 1:  # the one that is left out could be worked out from the others
            smallest_shown = min(having, key=lambda own: own.patients)
            smallest_shown.points = [point for point in smallest_shown.points if point.rule != rule]
    return figures
