"""Random damage to files and requests, for tests and for the fuzzer."""

import copy
import random
from typing import Any

TOKENS = [
    *("", " ", "NULL", "NA", "0", "-1", "1e999", "1e300", "nan", "inf", "0001-01-01", "9999-12-31", "31/12/99", "1,5"),
    *("99999999999999999999", '"', "'", ",", ";", "\t", "\n", "\r", "\\", "\0", "[", "]", "{}", "[1]", ":", "//", "::"),
    *(
        "é",
        "\u0663",
        "\u00b2",
        "😀",
        "\ufeff",
        "\\ud800",
        "ICD9:",
        "<a>",
        "*",
        "(",
        "x" * 3000,
        "2020-01-01T00:00+99:99",
    ),
]
VALUES = [*TOKENS, None, True, 0, -1, 1.5, 10**30, 10**400, 1e308, -1e308, 20200101, [], {}, [[]], ["/history/0"]]
FIELDS = [
    "k",
    "explain_top",
    "without",
    "exclude",
    "candidates",
    "recent",
    "user_id",
    "time",
    "system",
    "attributes",
    "id",
]


def damaged_text(content: bytes, rng: random.Random) -> bytes:
    lines, token = content.splitlines(keepends=True) or [b""], rng.choice(TOKENS).encode()
    place, row = rng.randrange(len(content) + 1), rng.choice([0, rng.randrange(len(lines))])
    separator = b"\t" if b"\t" in lines[0] else b","

    def with_cell(line: bytes, column: int) -> bytes:
        cells = line.rstrip(b"\r\n").split(separator)
        cells[column % len(cells)] = token
        return separator.join(cells) + b"\n"

    column = rng.randrange(20)
    return rng.choice(
        [
            lambda: content[:place],
            lambda: content[:place] + token + content[place + rng.randrange(4) :],
            lambda: content[:place] + rng.randbytes(2) + content[place + 2 :],
            lambda: b"".join(lines[: rng.randrange(4)]),
            lambda: b"".join([*lines, lines[row]]),
            lambda: b"".join([*lines[:row], with_cell(lines[row], column), *lines[row + 1 :]]),
            lambda: b"".join([lines[0], *(with_cell(line, column) for line in lines[1:])]),
        ]
    )()


def damaged_json(value: Any, rng: random.Random) -> Any:
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return copy.deepcopy(rng.choice(VALUES))
    key, chance = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), rng.random()
    if chance < 0.1:
        del value[key]
    elif chance < 0.25 and isinstance(value, dict):
        value[rng.choice(FIELDS)] = copy.deepcopy(rng.choice([*VALUES, value[key]]))
    elif chance < 0.25:
        value.extend(copy.deepcopy(value[key]) for _ in range(rng.choice([1, 60])))
    else:
        value[key] = damaged_json(value[key], rng)
    return value
