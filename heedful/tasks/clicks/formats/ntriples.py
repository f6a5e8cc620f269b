"""A `triples` table, or RDF 1.1 N-Triples. A label becomes a row with a `name` and no `tail`."""

import re
from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.features.limits import MAX_TRIPLES
from heedful.tables.columns import Renames
from heedful.tables.files import opened_text, plain_name
from heedful.tables.limits import bounded_lines
from heedful.tables.reader import Readable, read_table
from heedful.tables.table import Table, TableSpec

NODE = r"<([^<>\s]*)>|(_:[^\s<]*[^\s<.])"
LITERAL = r'"((?:[^"\\]|\\.)*)"(?:@[A-Za-z0-9-]+|\^\^<[^<>]*>)?'
TRIPLE = re.compile(rf"\s*(?:{NODE})\s*<([^<>\s]*)>\s*(?:{NODE}|{LITERAL})\s*\.\s*(?:#.*)?")
LABEL = re.compile(r"[/#](?:label|prefLabel|altLabel|name)$")
ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U(000[0-9A-Fa-f]{5})|(.))")


def read_triples(source: Readable, spec: TableSpec, renames: Renames) -> Table:
    if not isinstance(source, Path) or plain_name(source).suffix != ".nt":
        return read_table(source, spec, renames)
    rows = {}
    with opened_text(source) as text:
        for number, line in enumerate(bounded_lines(text, str(source)), 1):
            if number > MAX_TRIPLES:
                raise UserError(f"{source} has more than {MAX_TRIPLES:,} rows, the limit for triples.")
            if match := TRIPLE.fullmatch(line.strip()):
                head, blank_head, relation, tail, blank_tail, literal = match.groups("")
                name = literal if LABEL.search(relation) else ""
                rows[number] = [unescaped(part) for part in (head or blank_head, relation, tail or blank_tail, name)]
            elif line.strip() and not line.lstrip().startswith("#"):
                raise UserError(f"{source}, row {number} is not an N-Triples statement: <head> <relation> <tail> .")
    frame = pd.DataFrame(list(rows.values()), list(rows), ["head", "relation", "tail", "name"], dtype=str)
    return Table(frame, str(source))


def unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[3]:
            return " " if match[3] in "tbnrf" else match[3]
        return chr(int(match[1] or match[2], 16))

    # Some writers escape one character as two UTF-16 halves.
    return (
        ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if "\\" in text
        else text
    )
