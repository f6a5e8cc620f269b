"""Commands that make and measure models."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import heedful
from heedful.cli.options import (
    Columns,
    Config,
    Data,
    Device,
    Format,
    IfBetter,
    Json,
    Model,
    NewName,
    Output,
    Predictions,
    Promote,
    Sets,
    Tables,
    pairs,
    read_config,
    reading,
)
from heedful.cli.output import out, show_trained, table_of


def sample(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write synthetic tables and requests, one folder a task."""
    from heedful.pipelines.demo import write_samples

    for place in write_samples(folder):
        print(f"Wrote synthetic tables and a request to {place}")


def check(
    model: Model,
    data: Data,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    config: Config = None,
    sets: Sets = None,
    seed: int = 0,
    as_json: Json = False,
) -> None:
    """Show what would be understood from the data, and what left out, without training."""
    given = read_config(config) | pairs("--set", sets, may_be_empty=True)
    summary = heedful.check(model, data, settings=given, seed=seed, **reading(format_, columns, tables))
    if as_json:
        print(json.dumps(summary.model_dump() | {"period": summary.period}))
    else:
        print(*summary.lines(), *filter(None, [summary.period]), f"This data can train {model}.", sep="\n")


def train(
    model: Model,
    data: Data,
    name: NewName = None,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    config: Config = None,
    sets: Sets = None,
    seed: int = 0,
    device: Device = "auto",
    promote: Promote = False,
    promote_if_better: IfBetter = False,
    predictions: Predictions = None,
    output: Output = None,
    as_json: Json = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from where this training was interrupted.")] = False,
) -> None:
    """Train a model, measure it beside baselines, and register it."""
    options: dict[str, Any] = reading(format_, columns, tables) | {
        "settings": read_config(config) | pairs("--set", sets, may_be_empty=True),
        "seed": seed,
        "promote_if_better": promote_if_better,
        "predictions": predictions,
    }
    result = heedful.train(
        model, data, name=name, device=device, promote=promote, output=output, resume=resume, **options
    )
    show_trained(result, as_json, output)


def tune(
    model: Model,
    data: Data,
    trials: Annotated[int, typer.Option(min=1, help="How many settings to try. The first is the defaults.")] = 20,
    name: NewName = None,
    format_: Format = None,
    columns: Columns = None,
    tables: Tables = None,
    config: Config = None,
    sets: Sets = None,
    seed: int = 0,
    device: Device = "auto",
    promote: Promote = False,
    promote_if_better: IfBetter = False,
    predictions: Predictions = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Search settings on the validation part, and then train the best. What --set gives stays fixed."""
    options: dict[str, Any] = reading(format_, columns, tables) | {
        "settings": read_config(config) | pairs("--set", sets, may_be_empty=True),
        "seed": seed,
        "promote_if_better": promote_if_better,
        "predictions": predictions,
    }
    result = heedful.tune(
        model, data, trials=trials, name=name, device=device, promote=promote, output=output, **options
    )
    show_trained(result, as_json, output)


def settings(model: str) -> None:
    """List a model's settings and their defaults."""
    from heedful.tasks.registry import model_named

    rows = model_named(model).SETTINGS.described()
    out.print(table_of(("setting", "default", "meaning"), rows))


def histories(clear: Annotated[bool, typer.Option("--clear", help="Remove them.")] = False) -> None:
    """Show how much is kept of large training tables, so that they need not be read again."""
    from heedful.pipelines import histories as folder

    def amount(entries: list[folder.Kept]) -> str:
        megabytes = sum(entry.size for entry in entries) / 1e6
        return f"the histories of {len(entries)} data set{'s' * (len(entries) != 1)} ({megabytes:,.0f} MB)"

    if clear:
        print(f"Removed {amount(folder.clear())}.")
    if kept := list(folder.kept()):
        advice = "They are being written, so try again later." if clear else "--clear removes them."
        print(f"{folder.root()} holds {amount(kept)}. {advice}")
    elif not clear:
        print("No histories are kept.")
