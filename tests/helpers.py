import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import heedful
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.registry import model_named, models

QUICK = {"epochs": 2, "width": 8}


def table(text):
    """A DataFrame of text from lines of comma-separated cells."""
    header, *rows = [line.strip().split(",") for line in text.strip().splitlines()]
    return pd.DataFrame(rows, columns=header)


def created(model, data, seed=0, format=None, columns=None, **settings):
    """A model that is ready to train, and what was understood from its data."""
    kind = model_named(model)
    chosen = kind.SETTINGS.of(settings)
    dataset = read_dataset(Source(data, format, columns or {}), kind.TASK.layout(chosen))
    return kind.create(dataset, chosen, seed), dataset.summary


def examples_in(model, part):
    """Of a diagnoses model."""
    return model.examples.take(model.split.parts[part])


def quickly_trained(model, data, **settings):
    """A diagnosis model's refit changes only its weights, and is left out."""
    settings = ({"refit": False} if models()[model] == "diagnoses" else {}) | settings
    with tempfile.TemporaryDirectory() as folder:
        result = heedful.train(model, data, settings=QUICK | settings, output=folder, device="cpu")
        return result, heedful.load(Path(folder))


def scores_of(response):
    return {prediction.label: prediction.score for prediction in response.predictions}


def reasons_of(response):
    return {entry.input: entry.reason for entry in response.ignored}


def nearly(value, tolerance=1e-4):
    """For comparing JSON whose numbers may differ a little."""
    if isinstance(value, dict):
        return {key: nearly(part, tolerance) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(nearly(part, tolerance) for part in value)
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def text_in(folder):
    """Every file's, with Parquet's decompressed."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return " ".join(
        pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_bytes().decode("latin-1")
        for file in files
    )
