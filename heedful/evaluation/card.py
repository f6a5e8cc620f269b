"""A model's quality in a few plain sentences."""

from typing import Literal

from pydantic import BaseModel

from heedful.evaluation.comparison import TOO_FEW_PEOPLE_WORDS
from heedful.evaluation.figures import digits_for
from heedful.evaluation.names import meaning_of, plain_name
from heedful.evaluation.result import Result
from heedful.explain.reasons import capitalised

Standing = Literal["better", "level", "worse", "unknown"]
STANDINGS: dict[Standing, str] = {
    "better": "Clearly better than the best baseline",
    "level": "Level with the best baseline",
    "worse": "Worse than a baseline",
    "unknown": "Measured on too few to compare with a baseline",
}


class Card(BaseModel):
    standing: Standing
    heading: str
    sentences: list[str]


def card_of(result: Result) -> Card:
    metric = result.headline
    baseline, value = result.best_baseline[metric], result.metrics[metric]
    gain, theirs = result.gains[baseline][metric], result.baselines[baseline][metric]
    standing: Standing = "better" if gain.low > 0 else "worse" if gain.high < 0 else "level"
    standing = "unknown" if result.verdict.startswith(TOO_FEW_PEOPLE_WORDS) else standing
    digits, name = digits_for(gain.gain), plain_name(metric)
    figures = f"{name if name[1].isupper() else capitalised(name)} is {value:.{digits}f}"
    if not result.faithfulness:
        attention = "Its attention was not graded, so go by the effects."
    elif result.faithfulness.beats_chance:
        attention = "Its attention finds what matters better than chance does."
    else:
        attention = "Its attention does not beat chance, so go by the effects."
    sentences = (
        f"{figures}, against {theirs:.{digits}f} for {plain_name(baseline)}.",
        meaning_of(metric, value),
        attention,
        "It was trained on synthetic data." * result.synthetic,
    )
    return Card(standing=standing, heading=STANDINGS[standing], sentences=list(filter(None, sentences)))
