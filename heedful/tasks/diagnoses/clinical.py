"""What TRIPOD+AI asks of a clinical model and can be computed: calibration, utility, thresholds and subgroups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logit

from heedful.evaluation import metrics
from heedful.evaluation.sections import Chart, Grid, Section, Series
from heedful.ragged import Bools, Floats, Ints, sorted_set

SMALLEST_GROUP = 11
MAX_BINS = 10
THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7)
DRAWS = 200
CAUTION = Section(
    title="Clinical use",
    paragraphs=[
        "This model is not a validated medical device. The figures below describe one data set, and say nothing of "
        "other hospitals, later years, or what happens when predictions guide care.",
        f"A figure that would rest on fewer than {SMALLEST_GROUP} patients is left out. No patient's rows are here.",
    ],
)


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

    @property
    def is_reportable(self) -> bool:
        return min(self.n_patients(self.truth == 1), self.n_patients(self.truth == 0)) >= SMALLEST_GROUP

    def auroc(self) -> str:
        """With its 95% interval, resampled by patient."""
        people, rng = np.unique(self.patients, return_inverse=True)[1], np.random.default_rng(0)
        metric = metrics.auroc(self.predicted, self.truth)
        draws = [metric.under(metrics.resampled_weights(people, rng)[None] * 1.0) for _ in range(DRAWS)]
        low, high = np.nanpercentile(draws, [2.5, 97.5])
        return f"{metric.under(np.ones((1, len(people))))[0]:.3f} ({low:.3f} to {high:.3f})"


def clinical_section(name: str, risks: Risks, regression: Floats, subgroups: pd.DataFrame) -> Section:
    if not risks.is_reportable:
        return Section(title=name, paragraphs=["Too few patients have it, or lack it, for these figures."])
    slope, intercept = calibration_line(risks)
    summary = (
        f"It occurs in {risks.truth.mean():.1%} of {len(risks.truth):,} examples from {risks.n_patients():,} patients, "
        f"and the mean predicted risk is {risks.predicted.mean():.1%}. The calibration slope "
        f"is {slope:.2f} (1 is ideal; lower means too extreme) and the intercept {intercept:+.2f} (0 is ideal; higher "
        "means that risks are too low)."
    )
    tables = [threshold_table(risks), *(subgroup_table(column, groups, risks) for column, groups in subgroups.items())]
    return Section(
        title=name,
        paragraphs=[summary],
        charts=[calibration_chart(risks), decision_curve(risks, regression)],
        tables=tables,
    )


def calibration_line(risks: Risks) -> tuple[float, float]:
    """The slope of a logistic fit to the log-odds, and the intercept of one whose slope is held at 1."""
    log_odds = logit(np.clip(risks.predicted, 1e-7, 1 - 1e-7))

    def loss(slope: float, intercept: float) -> float:
        return float(np.mean(metrics.logistic_losses(slope * log_odds + intercept, risks.truth)))

    return minimize(lambda line: loss(*line), [1.0, 0.0]).x[0], minimize(lambda shift: loss(1, *shift), [0.0]).x[0]


def calibration_chart(risks: Risks) -> Chart:
    n_bins = int(np.clip(risks.n_patients() // (2 * SMALLEST_GROUP), 1, MAX_BINS))
    bins = [risks.where(rows) for rows in np.array_split(np.argsort(risks.predicted, kind="stable"), n_bins)]
    bins = [part for part in bins if part.n_patients() >= SMALLEST_GROUP]
    predicted, observed = [part.predicted.mean() for part in bins], [part.truth.mean() for part in bins]
    top = 1.1 * max([*predicted, *observed, 0.01])
    series = [
        Series(name="model", x=predicted, y=observed),
        Series(name="ideal", x=[0, top], y=[0, top], is_reference=True),
    ]
    return Chart(title="Calibration", x_label="Mean predicted risk", y_label="Observed share", series=series)


def net_benefit(predicted: Floats, truth: Floats, threshold: float) -> float:
    """Vickers and Elkin, 2006: true positives less false ones weighted by the threshold's odds, for each example."""
    return float(np.mean((predicted >= threshold) * (truth - (1 - truth) * threshold / (1 - threshold))))


def decision_curve(risks: Risks, regression: Floats) -> Chart:
    grid = np.linspace(0.01, 0.9, 90).tolist()
    x = [t for t in grid if risks.n_patients(risks.predicted >= t) >= SMALLEST_GROUP] or grid[:1]
    methods = {
        "model": risks.predicted,
        "logistic regression": regression,
        "act on all": np.ones(1),
        "act on none": np.zeros(1),
    }
    series = [
        Series(
            name=name, x=x, y=[net_benefit(predicted, risks.truth, t) for t in x], is_reference=name.startswith("act")
        )
        for name, predicted in methods.items()
    ]
    rate = float(risks.truth.mean())
    return Chart(
        title="Decision curve",
        x_label="Risk threshold",
        y_label="Net benefit",
        series=series,
        y_range=(-0.2 * rate, 1.1 * rate),
    )


def threshold_table(risks: Risks) -> Grid:
    rows, has_it = [], risks.truth == 1
    for threshold in THRESHOLDS:
        flagged = risks.predicted >= threshold
        if min(risks.n_patients(flagged), risks.n_patients(~flagged)) >= SMALLEST_GROUP:
            shares = (flagged, flagged[has_it], ~flagged[~has_it], has_it[flagged], ~has_it[~flagged])
            rows.append([f"{threshold:.0%}", *(f"{share.mean():.1%}" for share in shares)])
    return Grid(
        title="At thresholds",
        headings=["Risk of at least", "Flagged", "Sensitivity", "Specificity", "PPV", "NPV"],
        rows=rows,
    )


def subgroup_table(column: str, groups: pd.Series, risks: Risks) -> Grid:
    """Small groups are pooled unnamed. A small pool joins another group, or the totals would give it away."""
    own = groups.iloc[risks.patients]
    members = {str(name): (own == name).to_numpy() for name in own.drop_duplicates().sort_values()}
    shown = {name: rows for name, rows in members.items() if risks.where(rows).is_reportable}
    note = ""
    if n_small := len(members) - len(shown):
        name, pool = "Small groups", np.any([rows for name, rows in members.items() if name not in shown], axis=0)
        if not risks.where(pool).is_reportable:
            smallest = min(shown, key=lambda name: shown[name].sum())
            name, pool = f"{smallest}, with small groups", pool | shown.pop(smallest)
        shown[name], note = pool, f"{n_small} of {len(members)} groups had too few patients to be named or shown alone."
    if len(shown) < 2:
        note = f"There are too few patients to compare groups by {column}."
        return Grid(title=f"By {column}", headings=[], rows=[], note=note)
    rows = [
        [name, f"{part.n_patients():,}", f"{part.truth.mean():.1%}", f"{part.predicted.mean():.1%}", part.auroc()]
        for name, part in ((name, risks.where(rows)) for name, rows in shown.items())
    ]
    return Grid(
        title=f"By {column}",
        headings=[column, "Patients", "Observed", "Predicted", "AUROC (95% interval)"],
        rows=rows,
        note=note,
    )
