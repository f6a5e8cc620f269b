"""A bundle on this machine, and the name that it goes by."""

import re
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from heedful.errors import UserError


class Located(BaseModel):
    """A bundle on this machine, and what it is served as."""

    folder: Path
    name: str
    version: int | None = None
    alias: str | None = None  # the one that chose the version
    revision: str | None = None  # of a registered version, which changes when a user is forgotten
    served_as: str | None = None  # where another version of the model is served under its name

    @property
    def key(self) -> str:
        """What a request gives as its `model`."""
        return self.served_as or self.name

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}/{self.version}"


LOCATED_LIST = TypeAdapter(list[Located])


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}", name):
        raise UserError(f"'{name}' cannot name a model. Use up to 200 letters, digits, dots, hyphens and underscores.")
    return name
