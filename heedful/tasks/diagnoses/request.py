"""A request for diagnoses."""

from typing import Annotated, NotRequired

import numpy as np
from pydantic import Field, StrictBool, StrictFloat, StrictInt
from typing_extensions import TypedDict

from heedful.errors import RequestError
from heedful.explain.messages import (
    FIRST_THAT_FITS,
    MAX_CANDIDATES,
    MAX_HISTORY,
    Id,
    InputId,
    LabelId,
    Request,
    bounded,
    entry,
)
from heedful.tasks.moments import GivenTime, Time, moment_at

MAX_CODES_A_VISIT = 1_000
MAX_ATTRIBUTES = 1_000
MAX_CODES, MAX_DISTINCT_CODES = 200_000, 10_000
MAX_NAMES, MAX_VALUES = 2_000, 100_000
AFTER = "after `at`"

Value = Id | StrictBool | StrictInt | StrictFloat | None


@entry
class Visit(TypedDict, total=False):
    codes: Annotated[list[InputId], Field(max_length=MAX_CODES_A_VISIT, fail_fast=True)]
    time: Annotated[Time, Field(description="An ISO 8601 date or timestamp, or a number that puts visits in order.")]
    visit_id: Annotated[Id | StrictInt | None, Field(description="Puts visits at one time in order, as in a table.")]
    system: Annotated[Id | None, Field(description="`icd9`, `icd10`, or the name of another system.")]
    attributes: Annotated[dict[Id, Value] | None, Field(max_length=MAX_ATTRIBUTES, description="Such as age, by name.")]


@entry
class Result(TypedDict):
    time: Annotated[
        GivenTime, Field(description="When it was known: a date or timestamp, or a number, as in training.")
    ]
    value: Annotated[StrictInt | StrictFloat | Id | StrictBool | None, FIRST_THAT_FITS]
    unit: NotRequired[Annotated[Id | None, Field(description="Default: the training data's.")]]


class DiagnosisRequest(Request):
    history: list[Visit] = bounded([], MAX_HISTORY, "Oldest first, unless the visits carry `time`.")
    measurements: dict[Id, Annotated[list[Result], Field(max_length=MAX_HISTORY, fail_fast=True)]] | None = Field(
        None, max_length=MAX_NAMES, description="Each name's values, in any order. With these, `history` is optional."
    )
    at: Time = Field(None, description="The time of the prediction. Later visits and values are ignored.")
    recent: list[Visit] = bounded([], MAX_HISTORY, "Visits that follow `history`.")
    candidates: list[LabelId] | None = bounded(None, MAX_CANDIDATES, "Score exactly these labels.")

    def size(self) -> int:
        return super().size() + sum(map(len, (self.measurements or {}).values()))


def time_of(request: DiagnosisRequest, wants_dates: bool, are_dates: bool) -> float:
    """Its `at`, which must be of one kind with the times that it is compared to."""
    if request.at is None:
        return np.inf
    time, is_date = moment_at(request.at, wants_dates)
    if is_date != are_dates:
        raise RequestError("/at", "Times must be all dates or all numbers.")
    return time
