"""Prometheus series that show drift. No label holds anything from a request."""

import collections
from typing import Any

from prometheus_client import Counter, Histogram

from heedful.explain.messages import ModelVersion

# Probabilities, and then ratings and preferences.
SCORE_BUCKETS = (0, 0.01, 0.02, 0.05, *(n / 10 for n in range(1, 10)), *(n / 2 for n in range(2, 11)), 6, 8, 10, 15)
BY_MODEL = ("model", "version")

REQUESTS = Counter("heedful_requests", "Requests that reached a model.", (*BY_MODEL, "outcome"))
IGNORED = Counter("heedful_ignored_inputs", "Inputs that a model could not use.", (*BY_MODEL, "reason"))
TOP_SCORES = Histogram("heedful_top_score", "The score of each leading prediction.", BY_MODEL, buckets=SCORE_BUCKETS)
FAILED_SWAPS = Counter("heedful_failed_swaps", "Attempts to follow an alias that failed.", ("model",))
OVERLOADS = Counter("heedful_overloads", "Requests that were refused with 429 or 503.")


class Monitor:
    def __init__(self, model: ModelVersion) -> None:
        self.labels = (model.name, str(model.version or ""))
        self.answered, self.refused = (REQUESTS.labels(*self.labels, outcome) for outcome in ("answered", "refused"))
        self.top_scores = TOP_SCORES.labels(*self.labels)

    def record(self, answer: dict[str, Any]) -> None:
        (self.refused if "error" in answer else self.answered).inc()
        for reason, count in collections.Counter(entry["reason"] for entry in answer.get("ignored", ())).items():
            IGNORED.labels(*self.labels, reason).inc(count)
        if answer.get("predictions"):
            self.top_scores.observe(answer["predictions"][0]["score"])
