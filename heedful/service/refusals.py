"""Refusals as HTTP responses."""

from collections.abc import Mapping

from starlette.responses import Response

from heedful.explain.messages import Problem, Refusal
from heedful.service.monitoring import OVERLOADS


def refusal_response(status: int, refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    return Response(refusal.model_dump_json(), status, headers, "application/json")


def refuse(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return refusal_response(status, Refusal(error=Problem(field=None, message=message)), headers)


def overloaded(status: int = 429, message: str = "Too many requests are waiting. Try again shortly.") -> Response:
    OVERLOADS.inc()
    return refuse(status, message, {"Retry-After": "1"})


def hung_up() -> Response:
    """With nginx's status for it, which only the metrics see."""
    return refuse(499, "The caller hung up.")
