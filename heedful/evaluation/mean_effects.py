"""The mean effects that a run keeps, from one measured example for each of a sample of people."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import parse_request
from heedful.explain.overall import effects_in, largest_mean_effects
from heedful.explain.predictor import AnyPredictor

SAMPLE, MIN_PEOPLE, ROWS_TO_TRY = 200, 11, 10_000
EXPLAINED, MAX_LABELS, INPUTS_A_LABEL = 3, 4, 10
LEADER = "Whichever prediction comes first"


class MeanEffect(BaseModel):
    name: str
    effect: float
    people: int


class MeanEffects(BaseModel):
    on: str
    inputs: list[MeanEffect]


def sampled_effects(predictor: AnyPredictor, evaluation: Evaluation) -> pd.DataFrame:
    rows = dict[str, int]()
    for row in np.random.default_rng(0).permutation(evaluation.requests.count)[:ROWS_TO_TRY].tolist():
        if len(rows) < SAMPLE:
            rows.setdefault(evaluation.truth(row).id, row)
    asked = {"explain": "effects", "k": EXPLAINED, "reasons": 0}
    requests = (
        parse_request(evaluation.requests.at(row), predictor.scorer.request_type).model_copy(update=asked)
        for row in (rows.values() if len(rows) >= MIN_PEOPLE else ())
    )
    return effects_in(predictor.answer(requests))


def mean_effects(effects: pd.DataFrame) -> list[MeanEffects]:
    """On the labels that are predicted most often and, where many take turns at that, on whichever leads."""
    leading = effects[effects["rank"] == 0]
    leading = leading.assign(label=LEADER, label_name=LEADER)[
        : len(leading) * (leading["label"].nunique() > MAX_LABELS)
    ]
    table = pd.concat([largest_mean_effects(own, INPUTS_A_LABEL, MIN_PEOPLE) for own in (leading, effects)])
    return [
        MeanEffects(
            on=rows["label_name"].fillna(label).iloc[0],
            inputs=[
                MeanEffect(name=row.input_name, effect=row.mean_effect, people=row.requests)
                for row in rows.itertuples()
            ],
        )
        for label, rows in list(table.groupby("label", sort=False))[:MAX_LABELS]
    ]
