"""A request for diagnoses."""

from typing import Annotated

from pydantic import Field, StrictBool, StrictFloat, StrictInt
from typing_extensions import TypedDict

from heedful.explain.messages import MAX_CANDIDATES, MAX_HISTORY, Id, Request, bounded, entry
from heedful.tasks.moments import Time

MAX_CODES_A_VISIT = 1_000
MAX_ATTRIBUTES = 1_000
MAX_CODES, MAX_DISTINCT_CODES = 200_000, 10_000

Value = Id | StrictBool | StrictInt | StrictFloat | None


@entry
class Visit(TypedDict, total=False):
    codes: Annotated[list[Id], Field(max_length=MAX_CODES_A_VISIT, fail_fast=True)]
    time: Annotated[Time, Field(description="An ISO 8601 date or timestamp, or a number that puts visits in order.")]
    visit_id: Annotated[Id | StrictInt | None, Field(description="Puts visits at one time in order, as in a table.")]
    system: Annotated[Id | None, Field(description="`icd9`, `icd10`, or the name of another system.")]
    attributes: Annotated[dict[Id, Value] | None, Field(max_length=MAX_ATTRIBUTES, description="Such as age, by name.")]


class DiagnosisRequest(Request):
    history: list[Visit] = bounded(..., MAX_HISTORY, "Oldest first, unless the visits carry `time`.")
    recent: list[Visit] = bounded([], MAX_HISTORY, "Visits that follow `history`.")
    candidates: list[Id] | None = bounded(None, MAX_CANDIDATES, "Score exactly these labels.")
