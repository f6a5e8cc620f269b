"""Commands that bring a trained model to other data with known answers."""

from typing import Annotated

import typer

import heedful
from heedful.cli.options import (
    Columns,
    Data,
    Device,
    Format,
    Json,
    Name,
    Output,
    Predictions,
    Promote,
    ReadingSets,
    Tables,
    reading_with,
)
from heedful.cli.output import out, show, show_trained


def evaluate(
    name: Name,
    data: Data,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    sets: ReadingSets = None,
    predictions: Predictions = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure a trained model on other data, beside the baselines."""
    options = reading_with(sets, format_, columns, tables)
    show(heedful.evaluate(name, data, predictions=predictions, device=device, **options), as_json)


def calibrate(
    name: Name,
    data: Data,
    flag: Annotated[str | None, typer.Option(metavar="10%|0.3", help="Flag this share, or from this risk.")] = None,
    coverage: Annotated[
        str | None, typer.Option(metavar="90%", help="Give sets that hold this share of true labels.")
    ] = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="It was trained on nobody in this data.")] = False,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    sets: ReadingSets = None,
    device: Device = "auto",
    promote: Promote = False,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Make a new version whose risks fit local data, without training."""
    options = reading_with(sets, format_, columns, tables)
    result = heedful.calibrate(
        name,
        data,
        flag=flag,
        coverage=coverage,
        unseen=unseen,
        promote=promote,
        output=output,
        device=device,
        **options,
    )
    show_trained(result, as_json, output)


def compare(
    a: Name,
    b: Name,
    data: Data,
    unseen: Annotated[bool, typer.Option("--unseen", help="Neither was trained on anyone in this data.")] = False,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    sets: ReadingSets = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure two models on the same rows, on which neither was trained."""
    options = reading_with(sets, format_, columns, tables)
    found = heedful.compare(a, b, data, unseen=unseen, device=device, **options)
    if as_json:
        print(found.model_dump_json())
    else:
        out.print(found)
