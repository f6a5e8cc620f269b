"""The model report: one HTML page, made from a result alone."""

import io
from pathlib import Path

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from heedful.evaluation.figures import signed
from heedful.evaluation.mean_effects import MIN_PEOPLE, SAMPLE
from heedful.evaluation.result import Record
from heedful.evaluation.sections import Chart, Series

REPORT = "report.html"
COLOURS = ("#0f649c", "#b84a00", "#59616c", "#9aa0a8")


def report_page(record: Record) -> str:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters["svg"] = svg_of
    templates.globals |= {"signed": signed, "sample": SAMPLE, "least_people": MIN_PEOPLE}
    return templates.get_template(REPORT).render(record=record, result=record.result, curve=learning_curve(record))


def write_report(record: Record, path: Path) -> None:
    """Also notes the path in the result."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(report_page(record), encoding="utf-8")
    record.result.report = str(path.resolve())


def learning_curve(record: Record) -> list[Chart]:
    epochs = list(range(1, len(record.curve) + 1))
    losses = {
        "Training": [e.training_loss for e in record.curve],
        "Validation": [e.validation_loss for e in record.curve],
    }
    return [
        Chart(title=f"{part} loss", x_label="Epoch", y_label="Loss", series=[Series(name=part, x=epochs, y=values)])
        for part, values in losses.items()
        if values
    ]


def svg_of(chart: Chart) -> str:
    figure = Figure(figsize=(5.2, 3.4))
    figure.subplots_adjust(left=0.16, right=0.97, top=0.9, bottom=0.15)
    axes = figure.add_subplot(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    for number, series in enumerate(chart.series):
        style = "--" if series.is_reference else "o-" if len(series.x) <= 20 else "-"
        colour = COLOURS[max(number, 2) if series.is_reference else number]
        axes.plot(series.x, series.y, style, label=series.name, color=colour, markersize=4)
    if chart.y_range:
        axes.set_ylim(chart.y_range)
    if all(x == int(x) for series in chart.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    if len(chart.series) > 1:
        axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            svg := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]
