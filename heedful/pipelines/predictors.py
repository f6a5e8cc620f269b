"""From a bundle to its settings and its predictor."""

from collections.abc import Mapping
from typing import Any

from heedful.bundle import Bundle, Manifest
from heedful.errors import UserError
from heedful.explain.predictor import Predictor
from heedful.pipelines.devices import choose_device
from heedful.pipelines.located import Located
from heedful.tasks.model import AnyModel
from heedful.tasks.registry import model_named
from heedful.tasks.settings import Settings

ModelPredictor = Predictor[AnyModel]


def predictor_of(bundle: Bundle, located: Located, device: str = "cpu") -> ModelPredictor:
    model = model_named(bundle.manifest.model).open(
        bundle.contents, settings_of(bundle.manifest), choose_device(device)
    )
    return Predictor(model, located.name, located.version)


def settings_of(manifest: Manifest, changes: Mapping[str, Any] | None = None) -> Settings:
    kind = model_named(manifest.model)
    if manifest.model_format > kind.FORMAT_VERSION:
        raise UserError(
            f"This bundle has format {manifest.model_format} of {manifest.model}, and this Heedful reads formats up to "
            f"{kind.FORMAT_VERSION}. Upgrade Heedful."
        )
    return kind.SETTINGS.of({**kind.SETTINGS.FORMER, **manifest.settings, **(changes or {})})


def reading_settings(manifest: Manifest, given: Mapping[str, Any]) -> Settings:
    """The model's settings for other data, which may be written differently from its training data."""
    changeable = (trained := settings_of(manifest)).READING
    for key in given.keys() - set(changeable):
        raise UserError(f"A trained model's '{key}' cannot change. Here --set takes: {', '.join(changeable)}.")
    of_one_file = [key for key in changeable if type(trained).model_fields[key].default is None]
    return settings_of(manifest, {**dict.fromkeys(of_one_file), **given}).after_training(manifest.facts)
