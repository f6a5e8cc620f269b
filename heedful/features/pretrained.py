"""Loading a Hugging Face model by name or from a folder."""

from importlib import import_module
from typing import Any

from heedful.errors import UserError, missing_extra
from heedful.progress import console


def transformers_for(what: str) -> Any:
    try:
        transformers = import_module("transformers")
    except ImportError:
        raise missing_extra(what, "pretrained") from None
    transformers.logging.set_verbosity_error()
    if not console.is_terminal:
        transformers.logging.disable_progress_bar()
    return transformers


def from_pretrained(loader: str, source: str, setting: str) -> Any:
    """`loader` is one of transformers' Auto classes. A model's own code is never run."""
    transformers = transformers_for(f"{setting}={source}")
    try:
        return getattr(transformers, loader).from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0][:200]
        raise UserError(
            f"{setting}={source} is neither on this machine nor a model that can be fetched: {cause}"
        ) from None
