"""The `heedful` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import heedful
from heedful.cli.measuring import calibrate, compare, evaluate
from heedful.cli.predicting import explain, score
from heedful.cli.revising import forget, update
from heedful.cli.serving import build, demo, serve
from heedful.cli.training import check, histories, sample, settings, train, tune
from heedful.cli.versions import delete, models, promote, register, rollback, ui
from heedful.errors import UserError, without_passwords
from heedful.progress import say


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes the argument, which may be a database's URL."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(
    cls=Commands, help=heedful.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (
    demo,
    sample,
    check,
    train,
    tune,
    settings,
    histories,
    evaluate,
    calibrate,
    compare,
    update,
    forget,
    score,
    explain,
    serve,
    build,
    models,
    promote,
    rollback,
    delete,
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
    # Otherwise a third of a short command goes on searching the libraries' objects for garbage, on import and on exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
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
