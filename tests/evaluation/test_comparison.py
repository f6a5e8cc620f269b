import numpy as np
import pytest

from heedful.evaluation.comparison import compare
from heedful.evaluation.metrics import Evaluation, mean

NOISE = np.random.default_rng(0).normal(size=400)
NOISE -= NOISE.mean()


def compared(ours, people=None, lower_is_better=False):
    model, weak, strong = ({"m": mean(v, lower_is_better)} for v in (ours, 0 * ours - 5, 0 * ours))
    people = np.arange(len(ours)) if people is None else people
    return compare(
        Evaluation(people, "patient", "m", model, {"weak": weak, "strong": strong}, requests=None, truth=None)
    )


@pytest.mark.parametrize(
    ("shift", "verdict"),
    [
        (1, "The model beats the best baseline, strong"),
        (0.01, "The model is not clearly better than the baseline strong"),
        (-0.01, "The baseline strong is ahead of the model"),
        (-1, "The baseline strong beats the model"),
    ],
)
def test_the_verdict_is_plain(shift, verdict):
    assert compared(NOISE + shift).verdict.startswith(verdict)


def test_a_lower_loss_is_a_gain():
    comparison = compared(NOISE - 1, lower_is_better=True)
    assert (comparison.gains["strong"]["m"].gain, comparison.best_baseline["m"]) == (pytest.approx(1), "weak")


def test_the_interval_is_resampled_by_person():
    once = compared(NOISE).gains["strong"]["m"]
    copies = compared(np.repeat(NOISE, 10), people=np.repeat(np.arange(400), 10)).gains["strong"]["m"]
    assert once.high - once.low == pytest.approx(2 * 1.96 * NOISE.std() / 20, rel=0.1)
    assert (copies.low, copies.high) == pytest.approx((once.low, once.high))


def test_a_few_people_settle_nothing():
    assert compared(NOISE + 1, people=np.arange(400) % 2).verdict.startswith("Too few patients")
