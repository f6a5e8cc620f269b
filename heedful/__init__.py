"""Recommendation and healthcare prediction in which every prediction explains itself."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from heedful.version import VERSION

# These libraries send usage data unless told otherwise before they are imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["BENTOML_DO_NOT_TRACK"] = "true"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# MLflow would retry a server that is down for minutes, in silence.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
# It would print each run's address among the results.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

if TYPE_CHECKING:
    from heedful.errors import UserError
    from heedful.home import tracking_uri
    from heedful.pipelines.batch.score import score
    from heedful.pipelines.calibrate import calibrate
    from heedful.pipelines.compare import compare
    from heedful.pipelines.evaluate import evaluate
    from heedful.pipelines.forget import forget
    from heedful.pipelines.load import load
    from heedful.pipelines.training.check import check
    from heedful.pipelines.training.train import train
    from heedful.pipelines.training.tune import tune
    from heedful.pipelines.update import update

__version__ = VERSION
__all__ = [
    "UserError",
    "calibrate",
    "check",
    "compare",
    "evaluate",
    "forget",
    "load",
    "score",
    "tracking_uri",
    "train",
    "tune",
    "update",
]

_MODULES = {
    "UserError": "errors",
    "check": "pipelines.training.check",
    "calibrate": "pipelines.calibrate",
    "compare": "pipelines.compare",
    "evaluate": "pipelines.evaluate",
    "forget": "pipelines.forget",
    "update": "pipelines.update",
    "load": "pipelines.load",
    "tracking_uri": "home",
    "train": "pipelines.training.train",
    "tune": "pipelines.training.tune",
    "score": "pipelines.batch.score",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'heedful' has no attribute '{name}'")
    return getattr(import_module(f"heedful.{_MODULES[name]}"), name)
