"""What a caller tells the reader of its columns: how their cells are cleaned, and what others call them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class Kind(Enum):
    TEXT = auto()  # where NA or NULL may be a real value
    PROSE = auto()  # which keeps its quotes, and has HTML entities decoded
    VALUE = auto()  # where NA or NULL means that there is none
    TIME = auto()
    FLAG = auto()
    CODE = auto()
    ID = auto()
    OPTIONAL_ID = auto()  # where NA or NULL means that there is none
    SHARED_ID = auto()  # on many rows, so that a word for "unknown" stands out by how many it has
    PERSON_ID = auto()
    GROUP_ID = auto()  # of some of one person's rows


@dataclass(frozen=True)
class Column:
    """Names are regular expressions. Only an alias is acted on, and the others go into messages."""

    kind: Kind = Kind.TEXT
    alias: str | None = None  # other names that can mean only this column
    lookalike: str | None = None  # where it is optional. Stricter than the synonyms, as it may well be absent
    synonyms: tuple[str, ...] = ()  # where it is required, the likeliest first
    is_listed: Callable[[str], bool] = lambda code: False  # whether a standard vocabulary has a code


@dataclass(frozen=True, eq=False)
class Glossary:
    columns: Mapping[str, Column] = field(default_factory=dict)
    format_headers: Mapping[str, set[str]] = field(default_factory=dict)  # the columns that tell a format's file
    format_files: Mapping[str, str] = field(default_factory=dict)  # and the file names that do

    def __getitem__(self, name: str) -> Column:
        return self.columns.get(name) or Column(Kind.ID if name.endswith("_id") else Kind.TEXT)


NO_GLOSSARY = Glossary()
