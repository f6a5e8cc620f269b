"""The manual's pages, and the examples on them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")))
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Up to a line break that is neither quoted nor escaped.
COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|#[^\n]*|[^'"\\\n])+""", re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str
    is_run: bool


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def blocks_of(page, *languages):
    found = BLOCK.findall(text_of(page))
    return [Block(language, text, not mark) for mark, language, text in found if language in languages]


def commands_in(script):
    return COMMAND.findall(script)


def words_of(command):
    return shlex.split(command.replace("\\\n", ""), comments=True)
