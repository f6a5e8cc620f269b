"""The arguments and options that commands share, and how their text is read."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from heedful.errors import UserError, without_passwords
from heedful.tasks.registry import models


class Explain(StrEnum):
    effects = "effects"
    reasons = "reasons"
    attention = "attention"
    none = "none"


Model = Annotated[str, typer.Argument(help=f"One of: {', '.join(models())}.")]
Name = Annotated[str, typer.Argument(help="NAME (its champion), NAME/3, NAME@alias, or a bundle's path from ./ or /.")]
Names = Annotated[list[str] | None, typer.Argument(help="Default: every champion.")]
NewName = Annotated[str | None, typer.Option(help="The name to register. Default: the model's.")]
Data = Annotated[str, typer.Argument(help="A folder of tables, one file, or a database's SQLAlchemy URL.")]
Format = Annotated[str | None, typer.Option("--format", help="A published layout, such as mimic, omop or mind.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="OURS=THEIRS", help="Your name for a column.")]
Tables = Annotated[
    list[str] | None,
    typer.Option("--table", metavar="NAME=FILE", help="A table kept elsewhere, or in a database a SELECT."),
]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings. --set overrides it.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="See `heedful settings MODEL`.")]
ReadingSets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="How to read the data.")]
Device = Annotated[str, typer.Option(help="auto (a GPU where there is one), cpu, cuda or cuda:N.")]
Promote = Annotated[bool, typer.Option("--promote", help="Make this version the champion.")]
IfBetter = Annotated[bool, typer.Option("--promote-if-better", help="Do so only if it is no worse than the champion.")]
Predictions = Annotated[
    Path | None, typer.Option(help="Write the measured ids, truths and scores to a .csv or .parquet.")
]
Output = Annotated[Path | None, typer.Option(help="Write the bundle to this folder, without MLflow.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


def reading(format_: str | None, columns: list[str] | None, tables: list[str] | None) -> dict[str, Any]:
    return {
        "format": format_,
        "columns": pairs("--column", each_once("--column", columns), may_be_empty=True),
        "tables": pairs("--table", each_once("--table", tables)),
    }


def reading_with(sets: list[str] | None, *given: Any) -> dict[str, Any]:
    return reading(*given) | {"settings": pairs("--set", sets)}


def each_once(option: str, given: list[str] | None) -> list[str]:
    """A second value would take the first one's place, and that column or file would go unread."""
    keys = Counter(text.partition("=")[0].strip() for text in set(given or []))
    for key in (key for key, count in keys.items() if count > 1):
        cure = " For several columns of codes, give --column code=A,B." * (key.rpartition(".")[2] == "code")
        raise UserError(f"{option} names '{without_passwords(key)}' twice. Give it once.{cure}")
    return given or []


def pairs(option: str, given: list[str] | None, may_be_empty: bool = False) -> dict[str, Any]:
    parts = [text.partition("=") for text in given or []]
    for key, equals, value in parts:
        if not key.strip() or not (value.strip() or (equals and may_be_empty)):
            raise UserError(f"{option} takes KEY=VALUE, and '{key or value}' lacks one of the two.")
    return {key.strip(): value.strip() for key, _, value in parts}


def read_config(path: Path | None) -> dict[str, Any]:
    import yaml

    from heedful.tables.files import read_text

    try:
        config = (yaml.safe_load(read_text(path)) or {}) if path else {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold settings as lines like `epochs: 20`.")
    return config
