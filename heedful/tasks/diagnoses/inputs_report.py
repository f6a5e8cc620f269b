"""The report's account of a model's inputs besides diagnoses, and of how much each moves its predictions."""

from collections import defaultdict
from typing import cast

import numpy as np

from heedful.evaluation.sections import Grid, Section
from heedful.explain.effects import walk
from heedful.explain.messages import Request, Requests, Response
from heedful.explain.predictor import AnyPredictor
from heedful.tasks.diagnoses.attributes import GAP
from heedful.tasks.diagnoses.encoder import Encoder

SAMPLE = 100
MIN_REQUESTS = 11
DIAGNOSES = "diagnoses"


def inputs_section(predictor: AnyPredictor, encoder: Encoder, requests: Requests) -> Section:
    codebook, sizes = encoder.codebook, defaultdict[str, list[float]](list)
    explained = (cast(Request, r).model_copy(update={"explain": "effects", "k": 1}) for r in requests.sample(SAMPLE))
    for answer in predictor.answer(explained):
        if isinstance(answer, Response) and answer.predictions:
            largest = defaultdict[str, float](float)
            for node in walk(answer.predictions[0].evidence):
                if node.kind not in ("visit", "value") and node.effect is not None:
                    system = DIAGNOSES if codebook.is_diagnosis(str(node.id)) else str(node.id).partition(":")[0]
                    name = {"code": system, "gap": GAP}.get(node.kind, str(node.id))
                    largest[name] = max(largest[name], abs(node.effect))
            for name, size in largest.items():
                sizes[name].append(size)
    inputs = [(DIAGNOSES, "codes", "")] * bool(codebook.systems)
    inputs += [
        (system, "codes, never predicted", "") for system in codebook.systems if not codebook.is_diagnosis(f"{system}:")
    ]
    inputs += [
        (a.name, "number" if a.categories is None else f"{len(a.categories)} categories", f"{a.missing_share:.1%}")
        for a in encoder.attributes.every
    ]
    inputs += [(measure.name, "measurement", "") for measure in encoder.measures.every]
    rows = [[*row, f"{np.mean(sizes[row[0]]):.4f}" if len(sizes[row[0]]) >= MIN_REQUESTS else ""] for row in inputs]
    note = (
        f"The effect is the largest of that input's in a history, up or down, on the leading prediction, averaged over "
        f"up to {SAMPLE} measured examples. A first visit has no gap."
    )
    headings = ["Input", "Kind", "Missing in training", "Mean effect"]
    return Section(
        title="Inputs", tables=[Grid(title="What predictions rest on", headings=headings, rows=rows, note=note)]
    )
