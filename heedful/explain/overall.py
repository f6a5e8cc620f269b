"""Many explanations in one table: for each label, the inputs with the largest mean effect."""

from collections.abc import Collection, Iterable

import pandas as pd

from heedful.explain.effects import walk
from heedful.explain.messages import Refusal, Response

MIN_REQUESTS = 3
BANDS = 4
COLUMNS = ["label", "label_name", "kind", "input", "input_name"]


def largest_mean_effects(
    answers: Iterable[Response | Refusal], top: int, numbers: Collection[str] = ()
) -> pd.DataFrame:
    """A mean is over the requests that hold the input and have the label among their explained predictions.

    Labels come in order of how often they were predicted, and inputs by the size of their mean effect.
    Each value of an attribute is an input of its own, and each band of those named in `numbers`.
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
    is_attribute = effects["kind"] == "attribute"
    for name in numbers:
        own = is_attribute & (effects["input"] == name)
        effects.loc[own, "input_name"] = f"{name}: " + bands_of(effects["input_name"][own].str[len(name) + 2 :])
    effects.loc[is_attribute, "input"] = effects["input_name"][is_attribute]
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


def bands_of(shown: pd.Series) -> pd.Series:
    """Quarters, with equal values together, each named by its range."""
    values = shown.astype(float)
    by_band = values.groupby(values if values.nunique() <= BANDS else (values.rank() - 1) * BANDS // len(values))
    low, high = (by_band.transform(end).map("{:g}".format).astype(str) for end in ("min", "max"))
    return low.where(low == high, low + " to " + high)
