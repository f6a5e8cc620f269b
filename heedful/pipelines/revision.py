"""What `update` and `forget` share: a bundle whose store has changed, and taking turns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from heedful import home
from heedful.bundle import FORMAT_VERSION, Bundle, Contents
from heedful.tasks.model import AnyModel
from heedful.version import VERSION


def contents_of(model: AnyModel) -> Contents:
    return model.contents(model.network)


def revised(bundle: Bundle, model: AnyModel, measured: Contents | None) -> Bundle:
    """In today's format, whichever it had, so that nothing of the former files is carried over unseen."""
    settings = model.settings.model_dump(mode="json")
    changes = {"format_version": FORMAT_VERSION, "heedful_version": VERSION, "model_format": model.FORMAT_VERSION}
    manifest = bundle.manifest.model_copy(update=changes | {"settings": settings, "revised": True})
    return Bundle(manifest, contents_of(model), bundle.record, measured)


@contextmanager
def turn() -> Iterator[None]:
    """An update that began before a user was forgotten would bring them back, and two at once would lose one."""
    with FileLock(home.made_home() / "mlflow.revising.lock"):
        yield
