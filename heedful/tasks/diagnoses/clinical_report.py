"""The report's clinical sections: one label's figures as sentences, charts and tables."""

from __future__ import annotations

import numpy as np

from heedful.evaluation.decisions import GroupFigures, RiskFigures
from heedful.evaluation.sections import Chart, Grid, Section, Series
from heedful.ragged import Floats
from heedful.tasks.diagnoses.clinical import SMALLEST_GROUP, Risks

MAX_BINS = 10
THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7)
CAUTION = Section(
    title="Clinical use",
    paragraphs=[
        "This model is not a validated medical device. The figures below describe one data set, and say nothing of "
        "other hospitals, later years, or what happens when predictions guide care.",
        f"A figure that would rest on fewer than {SMALLEST_GROUP} patients is left out. No patient's rows are here.",
    ],
)
NO_SUBGROUPS = Section(
    title="Subgroups",
    paragraphs=[
        "None were given. For these figures by sex, age or site, add a `patients` table with patient_id and a column "
        "for each, or name some of the model's attributes, as in --set subgroups=age."
    ],
)


def clinical_section(name: str, risks: Risks, regression: Floats, figures: RiskFigures | None) -> Section:
    if not figures:
        return Section(title=name, paragraphs=["Too few patients have it, or lack it, for these figures."])
    overall, slope, intercept = figures.overall, figures.calibration_slope, figures.calibration_intercept
    sentences = [
        f"It occurs in {overall.observed:.1%} of {len(risks.truth):,} examples from {overall.patients:,} patients, "
        f"and the mean predicted risk is {overall.predicted:.1%}.",
    ]
    if slope:
        sentences += [f"The calibration slope is {slope.written('.2f')}, where 1 is ideal and lower means too extreme."]
    if intercept:
        sentences += [f"The intercept is {intercept.written('+z.2f')}, where 0 is ideal and higher means too low."]
    tables = [flag_table("If the highest risks are flagged", "", [overall]), threshold_table(risks)]
    for column, groups in figures.subgroups.items():
        tables += [subgroup_table(column, groups), *[flag_table(f"Flags by {column}", column, groups)] * bool(groups)]
    return Section(
        title=name,
        paragraphs=[" ".join([*sentences, "Intervals are 95%, resampled by patient."])],
        charts=[calibration_chart(risks), decision_curve(risks, regression)],
        tables=tables,
    )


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
        if risks.has_enough(flagged):
            shares = (flagged, flagged[has_it], ~flagged[~has_it], has_it[flagged], ~has_it[~flagged])
            rows.append([f"{threshold:.0%}", *(f"{share.mean():.1%}" for share in shares)])
    return Grid(
        title="At thresholds",
        headings=["Risk of at least", "Flagged", "Sensitivity", "Specificity", "PPV", "NPV"],
        rows=rows,
    )


def flag_table(title: str, column: str, groups: list[GroupFigures]) -> Grid:
    rows = [
        [
            own.group,
            point.rule,
            f"{point.threshold:.1%}",
            f"{point.flagged.value:.1%}",
            point.sensitivity.written(".1%"),
            point.ppv.written(".1%"),
        ]
        for own in groups
        for point in own.points
    ]
    return Grid(title=title, headings=[column, "Rule", "Risk of at least", "Flagged", "Sensitivity", "PPV"], rows=rows)


def subgroup_table(column: str, groups: list[GroupFigures]) -> Grid:
    rows = [
        [own.group, f"{own.patients:,}", f"{own.observed:.1%}", f"{own.predicted:.1%}", own.auroc.written(".3f")]
        for own in groups
    ]
    note = "" if rows else f"There are too few patients to compare groups by {column}."
    return Grid(
        title=f"By {column}", headings=[column, "Patients", "Observed", "Predicted", "AUROC"], rows=rows, note=note
    )
