"""Mistakes that a user can put right. Their messages name the cause and the cure, and never quote a person's data."""

import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches


def without_passwords(text: str) -> str:
    """For a URL that was given where a file or a name belongs."""
    return re.sub(r"(?i)(\w:/+[^:/\s]*:)\S*(?=@)|((?:password|pwd)=)[^&;\s]*", r"\1\2***", text)


class UserError(Exception):
    """Shown without a traceback, with exit status 2."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class LacksColumns(UserError):
    pass


class NothingUnseen(UserError):
    """No row is known that a model can fairly be measured on."""


class Diverged(UserError):
    def __init__(self, sign: str) -> None:
        super().__init__(f"Training diverged: {sign}. Lower --set learning_rate.")


class RequestError(UserError):
    """One request cannot be answered. `field` is a JSON Pointer into it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field
        self.message = message


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    choices = sorted(known)
    close = get_close_matches(name, choices, n=1)
    hint = f"Did you mean '{close[0]}'? " if close else ""
    listing = f"The choices are: {', '.join(choices)}." if choices else "There are none."
    return UserError(f"There is no {kind} '{name}'. {hint}{listing}")


def missing_extra(what: str, extra: str) -> UserError:
    return UserError(f"{what} needs the extra heedful[{extra}]. In Heedful's folder, run: pip install '.[{extra}]'")


def without_values(error: BaseException) -> str:
    """An unexpected error's kind and place. Its message is left out, since it may quote a person's data."""
    return f"{type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}"
