"""A request for a document's labels."""

from pydantic import Field

from heedful.explain.messages import MAX_CANDIDATES, Id, LabelId, bounded
from heedful.tasks.moments import Time
from heedful.tasks.sentences.request import TextRequest


class DocumentRequest(TextRequest):
    category: Id | None = Field(None, description="For `dadm`.")
    time: Time = Field(None, description="For `dadm`: when it appears, as an ISO 8601 date or timestamp.")
    candidates: list[LabelId] | None = bounded(None, MAX_CANDIDATES, "Score exactly these labels.")
