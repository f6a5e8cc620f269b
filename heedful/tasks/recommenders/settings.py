"""The settings of the tasks that split by time."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from heedful.tasks.settings import Settings, split_among

BY_TIME = "By time, or at random without times: the oldest rows train, the next validate and the newest test."


class RecommenderSettings(Settings):
    split: Annotated[str, split_among("time")] = Field(
        "time", description="`column:NAME` takes the training, validation and test sets from a column."
    )
    test_share: float = Settings.with_default("test_share", 0.1)
    patience: int = Settings.with_default("patience", 2)
    refit: bool = Field(True, description="After measuring, train again with the held-out rows too.")

    @property
    def split_sentence(self) -> str:
        return f"As the column {self.split_column} gives it." if self.split_column else BY_TIME
