"""Keeps a worker's models at the versions that their aliases point at, and at those versions' latest revisions."""

from __future__ import annotations

import logging
import threading
import time
from typing import TYPE_CHECKING

from heedful.errors import UserError, without_values
from heedful.service import monitoring
from heedful.service.served import ServedModel, ServedModels

if TYPE_CHECKING:
    from heedful.pipelines.registry.store import Store

SECONDS_BETWEEN_LOOKS = 2
SECONDS_BEFORE_RETRY = 60
logger = logging.getLogger("bentoml.heedful")


class Follower:
    def __init__(self, served: ServedModels) -> None:
        self.served, self.stop = served, threading.Event()
        self.retry_at: dict[tuple[str, int], float] = {}

    def start(self) -> None:
        if any(model.located.revision is not None for model in self.served.models.values()):
            threading.Thread(target=self.run, name="follower", daemon=True).start()

    def run(self) -> None:
        store = None
        while not self.stop.wait(SECONDS_BETWEEN_LOOKS):
            from heedful.pipelines.registry.store import Store

            for model in list(self.served.models.values()):
                if model.located.revision is not None:
                    try:
                        self.follow(model, store := store or Store())
                    except Exception as error:
                        self.report(model, f"The registry cannot be read: {cause_of(error)}")

    def follow(self, model: ServedModel, store: Store) -> None:
        """The swap is one assignment, so a request has the old version or the new one throughout."""
        name, alias, wanted = model.located.name, model.located.alias, model.located.version or 0
        if alias:
            wanted = store.aliases(name).get(alias) or int(store.find(name, alias=alias).version)
        if wanted == model.located.version and store.revision_of(name, wanted) == model.located.revision:
            model.warning = None
        elif time.monotonic() >= self.retry_at.get((name, wanted), 0):
            try:
                kept = {"alias": alias, "served_as": model.located.served_as}
                successor = ServedModel.load(store.locate(name, wanted).model_copy(update=kept))
                if successor.task != model.task:
                    raise UserError(f"It predicts {successor.task}, and callers expect {model.task}.")
            except Exception as error:
                self.retry_at[name, wanted] = time.monotonic() + SECONDS_BEFORE_RETRY
                self.report(model, f"Version {wanted} failed to load: {cause_of(error)}")
            else:
                self.served.models[model.located.key] = successor
                logger.info("Now serving %s, in place of version %s.", successor.located, model.located.version)

    def report(self, model: ServedModel, problem: str) -> None:
        monitoring.FAILED_SWAPS.labels(model.located.name).inc()
        if (warning := f"Still serving {model.located}. {problem}") != model.warning:
            logger.error("%s", warning)
        model.warning = warning


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else without_values(error)
