"""How far a model's attention can be believed, by removing what it attends to (DeYoung et al., ACL 2020)."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
from pydantic import BaseModel

from heedful.explain.messages import RawRequest, parse_request
from heedful.explain.predictor import AnyPredictor
from heedful.explain.scorer import Attended
from heedful.progress import progress
from heedful.ragged import Floats

SAMPLE = 100
MIN_SAMPLE = 10
TOP_SHARE = 0.2
RANDOM_DRAWS = 8
DRAWS = 1_000


class Loss(BaseModel):
    """Means over the sample, in the score's own units."""

    comprehensiveness: float  # the score lost by removing the top inputs
    sufficiency: float  # the score lost by keeping only them
    movement: float  # how far removing them moves the score, either way


class Faithfulness(BaseModel):
    inputs: str
    requests: int
    by: dict[str, Loss]  # ranked by attention, by effect and at random
    rank_correlation: float | None  # of attention with effect
    size_correlation: float | None  # of attention with the size of the effect
    raised_share: float  # how often removing the most attended input raises the score
    beats_chance: bool
    verdict: str

    def figures(self) -> dict[str, float]:
        losses = {f"{name}_by_{ranking}": value for ranking, loss in self.by.items() for name, value in loss}
        others = self.model_dump(include={"rank_correlation", "size_correlation", "raised_share"}, exclude_none=True)
        return losses | others


def measure_faithfulness(predictor: AnyPredictor, requests: Iterable[RawRequest]) -> Faithfulness | None:
    """On each request's leading prediction. None if too few requests give attention anything to choose between."""
    rng = np.random.default_rng(0)
    cases = islice(filter(None, (attended_in(predictor, request) for request in requests)), SAMPLE)
    kinds, rows = [], []
    for case in progress(cases, "Testing attention", SAMPLE):
        kinds.append(case.kind)
        rows.append(removals(case, rng))
    if len(rows) < MIN_SAMPLE:
        return None
    table = pd.DataFrame(rows)
    means = {name: None if np.isnan(value) else value for name, value in table.mean().items()}
    supports, moves = (
        is_above_zero((table[f"attention {name}"] - table[f"random {name}"]).to_numpy(), rng)
        for name in ("comprehensiveness", "movement")
    )
    return Faithfulness(
        inputs=f"{kinds[0]}s",
        requests=len(rows),
        by={
            by: Loss(**{name: table[f"{by} {name}"].mean() for name in Loss.model_fields})
            for by in ("attention", "effect", "random")
        },
        rank_correlation=means["rank correlation"],
        size_correlation=means["size correlation"],
        raised_share=table["raised"].mean(),
        beats_chance=supports,
        verdict=verdict_on(f"{kinds[0]}s", supports, moves),
    )


def attended_in(predictor: AnyPredictor, raw: RawRequest) -> Attended | None:
    decoded = predictor.decode([parse_request(raw, predictor.scorer.request_type)])
    mask, leader = decoded.top(0, 1)
    attended = predictor.scorer.attended(decoded.batch, decoded.inputs, mask, leader) if len(leader.rows[0]) else None
    return attended if attended and len(attended.attention) > 1 else None


def removals(case: Attended, rng: np.random.Generator) -> dict[str, float]:
    n = len(case.attention)
    whole, *without_each = case.score(np.vstack([np.ones(n, dtype=bool), ~np.eye(n, dtype=bool)]))
    effects = whole - np.array(without_each)
    rankings = np.vstack([case.attention, effects, rng.random((RANDOM_DRAWS, n))])
    # Equal weights fall at random, so that flat attention earns nothing from the order of a history.
    order = np.lexsort(np.stack([rng.uniform(size=rankings.shape), -rankings]))
    is_top = order.argsort(1) < max(1, round(TOP_SHARE * n))
    removed, kept = np.split(whole - case.score(np.vstack([~is_top, is_top])), 2)
    row = {
        "rank correlation": rank_correlation(case.attention, effects),
        "size correlation": rank_correlation(case.attention, np.abs(effects)),
        "raised": float(effects[order[0, 0]] < 0),
    }
    for by, draws in (("attention", slice(0, 1)), ("effect", slice(1, 2)), ("random", slice(2, None))):
        values = (removed[draws].mean(), kept[draws].mean(), np.abs(removed[draws]).mean())
        row |= {f"{by} {name}": float(value) for name, value in zip(Loss.model_fields, values, strict=True)}
    return row


def rank_correlation(first: Floats, second: Floats) -> float:
    if not (np.ptp(first) and np.ptp(second)):
        return np.nan
    return float(np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1])


def is_above_zero(differences: Floats, rng: np.random.Generator) -> bool:
    """Whether the mean's 95% interval is."""
    return bool(np.percentile(rng.choice(differences, (DRAWS, len(differences))).mean(1), 2.5) > 0)


def verdict_on(inputs: str, supports: bool, moves: bool) -> str:
    if supports:
        return (
            f"This model's attention beats chance: removing the most attended {inputs} lowers the score more than "
            "removing random ones."
        )
    if moves:
        return (
            f"This model's attention does not beat chance at finding what supports a prediction. The most attended "
            f"{inputs} matter more than random ones, but may push the score up or down. Go by the effects."
        )
    return (
        f"This model's attention does not beat chance: removing the most attended {inputs} does no more than removing "
        "random ones. Go by the effects."
    )
