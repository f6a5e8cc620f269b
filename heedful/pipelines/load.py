"""From a model's name to a predictor."""

from heedful.bundle import read_bundle
from heedful.pipelines.predictors import ModelPredictor, predictor_of
from heedful.pipelines.registry.references import Reference, locate


def load(name: Reference, *, device: str = "cpu") -> ModelPredictor:
    """`NAME` is the champion, `NAME/3` and `NAME@alias` choose a version, and a path from ./ or / is a bundle."""
    located = locate(name)
    return predictor_of(read_bundle(located.folder), located, device)
