"""Commands on the registered versions."""

import json
from pathlib import Path
from typing import Annotated

import typer

import heedful
from heedful.cli.options import (
    Json,
    Port,
    Promote,
)
from heedful.cli.output import out, show, table_of
from heedful.errors import UserError


def register(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle from `train --output`.")],
    name: Annotated[str | None, typer.Option(help="Default: the name that it was trained under.")] = None,
    promote: Promote = False,
    as_json: Json = False,
) -> None:
    """Record a bundle that was trained elsewhere."""
    from heedful.pipelines.registry.store import Store

    heedful.load(folder)
    result = Store(create=True).register(folder, name, promote)
    show(result, as_json, result.registration())


def models(as_json: Json = False) -> None:
    """List versions with their headline metric."""
    from heedful.pipelines.registry.store import Store

    versions = []
    if Store.exists():
        (store := Store()).mark_interrupted()
        versions = store.versions()
    if as_json:
        print(json.dumps([version.model_dump() for version in versions]))
    elif versions:
        headings = ("name", "version", "alias", "model", "metric", "value", "best baseline", "data")
        out.print(table_of(headings, [version.cells() for version in versions]))
    else:
        print("No model is registered yet. Run `heedful train`.")


def promote(name: str, version: int) -> None:
    """Make a version the champion."""
    from heedful.pipelines.registry.store import Store

    Store().promote(name, version)
    print(f"Version {version} is now the champion of {name}.")


def rollback(name: str) -> None:
    """Make the champion's predecessor the champion again."""
    from heedful.pipelines.registry.store import Store

    print(f"Version {Store().rollback(name)} is the champion of {name} again.")


def delete(version: Annotated[str, typer.Argument(metavar="NAME/VERSION")]) -> None:
    """Remove a version that is not the champion, with its bundle."""
    from heedful.pipelines.registry.store import Store

    name, _, number = version.rpartition("/")
    if not (name and number.isdecimal()):
        raise UserError("Name the version to delete, as in gram/3. `heedful models` lists them.")
    Store().delete(name, int(number))
    print(f"Deleted version {number} of {name}.")


def ui(port: Port = 5000) -> None:
    """Open MLflow's pages on this store, on loopback."""
    from heedful.service.launch import open_ui

    open_ui(port)
