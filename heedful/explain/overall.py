"""Many explanations in one table: for each label, the inputs with the largest mean effect."""

from collections.abc import Callable, Iterable

import pandas as pd

from heedful.explain.effects import walk
from heedful.explain.messages import Refusal, Response

MIN_REQUESTS = 3
COLUMNS = ["label", "label_name", "kind", "input", "input_name"]


def largest_mean_effects(
    answers: Iterable[Response | Refusal],
    top: int,
    regroup: Callable[[pd.DataFrame], pd.DataFrame] = lambda effects: effects,
) -> pd.DataFrame:
    """A mean is over the requests that hold the input and have the label among their explained predictions.

    Labels come in order of how often they were predicted, and inputs by the size of their mean effect.
    Nodes with one id are one input, unless `regroup` rewrites the columns `input` and `input_name`.
    """
    rows = [
        (number, prediction.label, prediction.name, node.kind, node.id, node.name, node.effect)
        for number, answer in enumerate(answers)
        if isinstance(answer, Response)
        for prediction in answer.predictions
        for node in walk(prediction.evidence)
        if node.id and node.effect is not None
    ]
    effects = pd.DataFrame(rows, columns=["request", *COLUMNS, "effect"]).astype({"effect": float})
    effects = regroup(effects)
    table = effects.groupby(["label", "kind", "input"], as_index=False).agg(
        label_name=("label_name", "first"),
        input_name=("input_name", "first"),
        mean_effect=("effect", "mean"),
        requests=("request", "nunique"),
    )
    table = table[table["requests"] >= MIN_REQUESTS]
    keys = {
        "often": -table["label"].map(effects.groupby("label")["request"].nunique()).astype(int),
        "size": -table["mean_effect"].abs(),
    }
    ranked = table.assign(**keys).sort_values(["often", "label", "size"])
    return ranked.groupby("label").head(top)[[*COLUMNS, "mean_effect", "requests"]].reset_index(drop=True)
