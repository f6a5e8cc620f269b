"""How users name a model: `NAME`, `NAME/3`, `NAME@alias`, or the path of a bundle."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from heedful.bundle import MANIFEST, read_manifest
from heedful.errors import UserError
from heedful.pipelines.located import Located, checked_name

Reference = str | PathLike[str]


def is_path(reference: Reference) -> bool:
    return not isinstance(reference, str) or reference.startswith(".") or Path(reference).is_absolute()


def locate(reference: Reference) -> Located:
    if not isinstance(reference, str) or is_path(reference):
        folder = Path(reference).resolve()
        return Located(folder=folder, name=read_manifest(folder).name)

    from heedful.pipelines.registry.store import Store

    parts = re.fullmatch(r"([^/@]+)(?:/([0-9]{1,9})|@([\w-]+))?", reference)
    if not parts or (Path(reference, MANIFEST).exists() and not (Store.exists() and parts[1] in Store().names())):
        raise UserError(f"'{reference}' is not NAME, NAME/VERSION or NAME@alias. A bundle's path starts with ./ or /.")
    return Store().locate(checked_name(parts[1]), int(parts[2]) if parts[2] else None, parts[3])


def chosen_models(references: Sequence[str]) -> list[Located]:
    if references:
        models = [locate(reference) for reference in references]
    else:
        from heedful.pipelines.registry.store import Store

        models = Store().champions()
    if not models:
        raise UserError("There is no champion yet. Run `heedful train` first.")
    keys = set()
    for model in models:
        if model.name in keys and model.version is not None:
            model.served_as = f"{model.name}@{model.alias}" if model.alias else str(model)
        if model.key in keys:
            raise UserError(f"Two of these models are called '{model.key}', and a request chooses by name. Name one.")
        keys.add(model.key)
        read_manifest(model.folder)
    return models
