"""From a bundle to its settings and its predictor."""

from collections.abc import Mapping
from typing import Any

from heedful.bundle import Bundle, Manifest
from heedful.errors import UserError
from heedful.explain.predictor import Predictor
from heedful.pipelines.devices import choose_device
from heedful.pipelines.located import Located
from heedful.tasks.registry import task_of
from heedful.tasks.settings import Settings


def predictor_of(bundle: Bundle, located: Located, device: str = "cpu") -> Predictor:
    scorer = task_of(bundle.manifest.model).scorer(bundle.contents, settings_of(bundle.manifest), choose_device(device))
    return Predictor(scorer, located.name, located.version)


def settings_of(manifest: Manifest, changes: Mapping[str, Any] | None = None) -> Settings:
    kind = task_of(manifest.model).models[manifest.model]
    return kind.of({**kind.FORMER, **manifest.settings, **(changes or {})})


def reading_settings(manifest: Manifest, given: Mapping[str, Any]) -> Settings:
    """The model's settings for other data, which may be written differently from its training data."""
    changeable = (trained := settings_of(manifest)).READING
    for key in given.keys() - set(changeable):
        raise UserError(f"A trained model's '{key}' cannot change. Here --set takes: {', '.join(changeable)}.")
    of_one_file = [key for key in changeable if type(trained).model_fields[key].default is None]
    return settings_of(manifest, {**dict.fromkeys(of_one_file), **given}).after_training(manifest.facts)
