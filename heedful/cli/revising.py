"""Commands that change what a recommender stores, without training."""

from typing import Annotated

import typer

import heedful
from heedful.cli.options import Columns, Data, Device, Format, Json, Name, Output, ReadingSets, Tables, reading_with
from heedful.progress import say


def update(
    name: Name,
    data: Data,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    sets: ReadingSets = None,
    device: Device = "auto",
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Make a new version that also knows these items, users and events, without training."""
    result = heedful.update(name, data, output=output, device=device, **reading_with(sets, format_, columns, tables))
    assert result.update
    if as_json:
        print(result.model_dump_json())
    for line in (result.update.sentence(), f"Wrote the bundle to {output}." if output else result.registration()):
        (say if as_json else print)(line)


def forget(
    name: Annotated[str, typer.Argument(help="A registered name, or a bundle's path from ./ or /.")],
    users: Annotated[list[str], typer.Option("--user", metavar="ID", help="May be given several times.")],
    as_json: Json = False,
) -> None:
    """Remove a user from every stored version."""
    forgotten = heedful.forget(name, users)
    print(forgotten.model_dump_json() if as_json else forgotten)
