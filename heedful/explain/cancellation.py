"""Lets long work stop between its passes, once nobody waits for it."""

from contextvars import ContextVar
from threading import Event

UNWANTED: ContextVar[Event | None] = ContextVar("unwanted", default=None)


class Cancelled(BaseException):
    """Not an Exception, so that nothing takes it for a failure of the model."""


def stop_if_unwanted() -> None:
    if (unwanted := UNWANTED.get()) and unwanted.is_set():
        raise Cancelled
