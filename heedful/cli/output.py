"""Results on standard output."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from heedful.progress import say

if TYPE_CHECKING:
    from heedful.evaluation.result import Result

out = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def table_of(headings: tuple[str, ...], rows: Sequence[Sequence[str]]) -> Any:
    from rich import box
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def show(result: "Result", as_json: bool, closing: str | None = None) -> None:
    if as_json:
        print(result.model_dump_json())
        say(result.conclusion())
    else:
        out.print(result)
    for line in filter(None, (closing, result.report and f"Report: {Path(result.report).as_uri()}")):
        (say if as_json else print)(line)


def show_trained(result: "Result", as_json: bool, output: Path | None) -> None:
    from heedful.progress import console

    # All but the first of several training processes are quiet.
    if not console.quiet:
        show(result, as_json, f"Wrote the bundle to {output}." if output else result.registration())
