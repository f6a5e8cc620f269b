"""The settings of the tasks that split by time."""

from __future__ import annotations

from pydantic import Field

from heedful.tasks.settings import Settings

BY_TIME = "By time, or at random without times: the oldest rows train, the next validate and the newest test."


class RecommenderSettings(Settings):
    test_share: float = Settings.with_default("test_share", 0.1)
    patience: int = Settings.with_default("patience", 2)
    refit: bool = Field(True, description="After measuring, train again with the held-out rows too.")
