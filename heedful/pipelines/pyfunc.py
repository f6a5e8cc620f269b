"""A bundle as an MLflow pyfunc model, saved with a loader module so that loading it needs no pickle."""

from __future__ import annotations

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd

from heedful.bundle import copy_bundle, read_bundle
from heedful.explain.predictor import Predictor
from heedful.pipelines.references import Located

BUNDLE_IN_MODEL = "data/model/bundle"


def save_pyfunc(bundle: Path, name: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        data = Path(scratch, "model")
        copy_bundle(bundle, data / "bundle")
        (data / "name.txt").write_text(name, encoding="utf-8")
        # Heedful is not on PyPI, where a requirement of that name could fetch someone else's package.
        mlflow.pyfunc.save_model(destination, loader_module=__name__, data_path=data, pip_requirements=[])


class PyfuncModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        """Takes requests as a list of dicts or of JSON texts, or as the rows of a DataFrame."""
        if isinstance(model_input, pd.DataFrame):
            rows = json.loads(model_input.to_json(orient="records", date_format="iso"))
            model_input = [{key: value for key, value in row.items() if value is not None} for row in rows]
        requests = [model_input] if isinstance(model_input, dict | str) else model_input
        return [answer.model_dump() for answer in self.predictor.answer(requests)]


def _load_pyfunc(data_path: str) -> PyfuncModel:
    """MLflow calls this by its name and module, and stored models record both."""
    from heedful.pipelines.load import predictor_of

    located = Located(folder=Path(data_path, "bundle"), name=Path(data_path, "name.txt").read_text(encoding="utf-8"))
    return PyfuncModel(predictor_of(read_bundle(located.folder), located))
