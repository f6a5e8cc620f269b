"""A request for diagnoses."""

from pydantic import Field, StrictBool, StrictFloat, StrictInt

from heedful.explain.messages import MAX_CANDIDATES, MAX_HISTORY, Id, Request, Strict, bounded
from heedful.tasks.history import Time

MAX_CODES_A_VISIT = 1_000
MAX_ATTRIBUTES = 1_000
MAX_CODES, MAX_DISTINCT_CODES = 200_000, 10_000

Value = Id | StrictBool | StrictInt | StrictFloat | None


class Visit(Strict):
    codes: list[Id] = bounded([], MAX_CODES_A_VISIT)
    time: Time = Field(None, description="An ISO 8601 date or timestamp, or a number that puts visits in order.")
    system: Id | None = Field(None, description="`icd9`, `icd10`, or the name of another system.")
    attributes: dict[Id, Value] | None = Field(None, max_length=MAX_ATTRIBUTES, description="Such as age, by name.")


class DiagnosisRequest(Request):
    history: list[Visit] = bounded(..., MAX_HISTORY, "Oldest first, unless the visits carry `time`.")
    recent: list[Visit] = bounded([], MAX_HISTORY, "Visits that follow `history`.")
    candidates: list[Id] | None = bounded(None, MAX_CANDIDATES, "Score exactly these labels.")
