"""The `heedful` command. Each command imports what it needs, so that `--help` is quick."""

import os
import signal
import sys
from typing import Annotated

import typer

import heedful
from heedful.cli.predicting import explain, score
from heedful.cli.serving import build, demo, serve
from heedful.cli.training import check, evaluate, sample, settings, train, tune
from heedful.cli.versions import models, promote, register, rollback, ui
from heedful.errors import UserError
from heedful.progress import say

app = typer.Typer(help=heedful.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo,
    sample,
    check,
    train,
    tune,
    settings,
    evaluate,
    score,
    explain,
    serve,
    build,
    models,
    promote,
    rollback,
    register,
    ui,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(heedful.__version__)
        raise typer.Exit


def main() -> None:
    # A scheduler's SIGTERM is then like Ctrl+C, after which runs are marked and finished work is kept.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        if not error.errno:
            raise
        say(f"Error: {f'{error.filename}: ' if error.filename else ''}{os.strerror(error.errno)}.")
        sys.exit(2)
