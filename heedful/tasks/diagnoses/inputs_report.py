"""The report's account of a model's inputs besides diagnoses, and of how much each moves its predictions."""

import pandas as pd

from heedful.evaluation.mean_effects import MIN_PEOPLE, SAMPLE
from heedful.evaluation.sections import Grid, Section
from heedful.tasks.diagnoses.attributes import GAP
from heedful.tasks.diagnoses.encoder import Encoder

DIAGNOSES = "diagnoses"


def inputs_section(effects: pd.DataFrame, encoder: Encoder) -> Section:
    codebook, leading = encoder.codebook, effects[(effects["rank"] == 0) & ~effects["kind"].isin(["visit", "value"])]
    names = [
        {"code": DIAGNOSES if codebook.is_diagnosis(str(id_)) else str(id_).partition(":")[0], "gap": GAP}.get(
            kind, id_
        )
        for kind, id_ in zip(leading["kind"], leading["input"], strict=True)
    ]
    sizes = leading.assign(name=names, size=leading["effect"].abs()).groupby(["name", "request"])["size"].max()
    means = {name: f"{own.mean():.4f}" for name, own in sizes.groupby("name") if len(own) >= MIN_PEOPLE}
    inputs = [(DIAGNOSES, "codes", "")] * bool(codebook.systems)
    inputs += [
        (system, "codes, never predicted", "") for system in codebook.systems if not codebook.is_diagnosis(f"{system}:")
    ]
    inputs += [
        (a.name, "number" if a.categories is None else f"{len(a.categories)} categories", f"{a.missing_share:.1%}")
        for a in encoder.attributes.every
    ]
    inputs += [(measure.name, "measurement", "") for measure in encoder.measures.every]
    rows = [[*row, means.get(row[0], "")] for row in inputs]
    note = (
        f"The effect is the largest of that input's in a history, up or down, on the leading prediction, averaged over "
        f"up to {SAMPLE} measured patients. A first visit has no gap."
    )
    headings = ["Input", "Kind", "Missing in training", "Mean effect"]
    return Section(
        title="Inputs", tables=[Grid(title="What predictions rest on", headings=headings, rows=rows, note=note)]
    )
