"""Many explanations in one table: for each label, the inputs with the largest mean effect."""

from collections.abc import Iterable

import pandas as pd

from heedful.explain.effects import walk
from heedful.explain.messages import Refusal, Response

MIN_REQUESTS = 3
COLUMNS = ["label", "label_name", "kind", "input", "input_name"]


def effects_in(answers: Iterable[Response | Refusal]) -> pd.DataFrame:
    """A row for each input of each explained prediction. `input` is the evidence's `id`, where it has one."""
    rows = [
        (number, rank, prediction.label, prediction.name, node.kind, node.id, node.name, node.effect)
        for number, answer in enumerate(answers)
        if isinstance(answer, Response)
        for rank, prediction in enumerate(answer.predictions)
        for node in walk(prediction.evidence)
        if node.effect is not None
    ]
    kinds = dict.fromkeys(COLUMNS, "str") | {"effect": float}
    return pd.DataFrame(rows, columns=["request", "rank", *COLUMNS, "effect"]).astype(kinds)


def largest_mean_effects(effects: pd.DataFrame, top: int, least: int = MIN_REQUESTS) -> pd.DataFrame:
    """A mean is over the requests that hold the input and have the label among their explained predictions.

    Labels come in order of how often they were predicted, and inputs by the size of their mean effect.
    Rows with one `input` are one input, and those without any are left out.
    """
    table = effects.groupby(["label", "kind", "input"], as_index=False).agg(
        label_name=("label_name", "first"),
        input_name=("input_name", "first"),
        mean_effect=("effect", "mean"),
        requests=("request", "nunique"),
    )
    table = table[table["requests"] >= least]
    keys = {
        "often": -table["label"].map(effects.groupby("label")["request"].nunique()).astype(int),
        "size": -table["mean_effect"].abs(),
    }
    ranked = table.assign(**keys).sort_values(["often", "label", "size"])
    return ranked.groupby("label").head(top)[[*COLUMNS, "mean_effect", "requests"]].reset_index(drop=True)
