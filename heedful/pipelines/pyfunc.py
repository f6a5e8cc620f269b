"""A bundle as an MLflow pyfunc model, saved with a loader module so that loading it needs no pickle."""

from __future__ import annotations

import json
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow.pyfunc
import numpy as np
import pandas as pd

from heedful.bundle import copy_bundle, read_bundle
from heedful.home import scratch_folder
from heedful.pipelines.located import Located

if TYPE_CHECKING:
    from heedful.pipelines.predictors import ModelPredictor

BUNDLE_IN_MODEL = "data/model/bundle"


def save_pyfunc(bundle: Path, name: str, destination: Path) -> None:
    with scratch_folder() as scratch, warnings.catch_warnings(action="ignore"):
        data = scratch / "model"
        copy_bundle(bundle, data / "bundle")
        (data / "name.txt").write_text(name, encoding="utf-8")
        # Heedful is not on PyPI, where a requirement of that name could fetch someone else's package.
        mlflow.pyfunc.save_model(destination, loader_module=__name__, data_path=data, pip_requirements=[])


def name_beside(bundle: Path) -> str:
    """That which a bundle inside an MLflow model was saved under."""
    return (bundle.parent / "name.txt").read_text(encoding="utf-8")


class PyfuncModel:
    def __init__(self, predictor: ModelPredictor) -> None:
        self.predictor = predictor
        fields = predictor.scorer.request_type.model_json_schema()["properties"]
        self.lists = {name for name, field in fields.items() if "items" in field.get("anyOf", [field])[0]}

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        """Takes requests as a list of dicts or of JSON texts, or as the rows of a DataFrame."""
        return [answer.model_dump() for answer in self.predictor.answer(requests_in(model_input, self.lists))]


def requests_in(given: Any, lists: Collection[str]) -> list[Any]:
    if isinstance(given, pd.DataFrame):
        rows = json.loads(given.to_json(orient="records", date_format="iso"))
        return [{key: value for key, value in row.items() if value is not None} for row in rows]
    if isinstance(given, dict) and are_columns(given, lists):
        return [dict(zip(given, values, strict=True)) for values in zip(*map(plain, given.values()), strict=True)]
    given = plain(given)
    return [given] if isinstance(given, dict | str) else [plain(request) for request in given]


def are_columns(fields: dict[str, Any], lists: Collection[str]) -> bool:
    """MLflow's server turns `instances` into an array for each field, with one axis more than the field has."""
    return all(isinstance(value, np.ndarray) and value.ndim for value in fields.values()) and any(
        value.ndim > (key in lists) for key, value in fields.items()
    )


def plain(value: Any) -> Any:
    """MLflow's server makes an array of every field's value, even of a lone number."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _load_pyfunc(data_path: str) -> PyfuncModel:
    """MLflow calls this by its name and module, and stored models record both."""
    from heedful.pipelines.predictors import predictor_of  # with torch, which the registry does not need

    located = Located(folder=(folder := Path(data_path, "bundle")), name=name_beside(folder))
    return PyfuncModel(predictor_of(read_bundle(located.folder), located))
