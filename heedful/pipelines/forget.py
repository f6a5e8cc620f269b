"""Removing users from every stored version of a model."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from heedful import home
from heedful.bundle import Bundle, clear_replaced, read_before_refit, read_bundle, replace_bundle, write_bundle
from heedful.errors import UserError
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.located import Located
from heedful.pipelines.predictors import predictor_of
from heedful.pipelines.registry.references import Reference, is_path, locate
from heedful.pipelines.revision import contents_of, revised, turn
from heedful.tables.cells import plain_id
from heedful.tasks.model import AnyModel


class Forgotten(BaseModel):
    """It names no user, so that it can be logged."""

    searched: list[str] = []  # versions, or a bundle's folder
    changed: list[str] = []
    users_asked: int
    users_found: int = 0

    def __str__(self) -> str:
        if not self.changed:
            return f"No such user is in {', '.join(self.searched)}. Nothing was changed."
        return (
            f"Removed {self.users_found:,} of {self.users_asked:,} user{'s' * (self.users_asked > 1)} "
            f"from {', '.join(self.changed)}. "
            "What the shared weights learnt from them stays until you train without their rows. "
            "Bentos, copied bundles and batch outputs from before now still hold them."
        )


class Eraser:
    def __init__(self, users: list[str]) -> None:
        self.users, self.found, self.report = users, set[str](), Forgotten(users_asked=len(users))

    def without_users(self, bundle: Bundle, located: Located) -> tuple[AnyModel, bool]:
        """Also whether it held any. An old bundle may hold one user under several spellings."""
        model, wanted = predictor_of(bundle, located).scorer, set(self.users)
        rows = {row: id_ for row, id_ in enumerate(map(plain_id, model.task.stored_users())) if id_ in wanted}
        self.found.update(rows.values())
        self.report.users_found = len(self.found)
        return (model.without_users(np.array(list(rows))), True) if rows else (model, False)

    def rewrite(self, located: Located, draft: Path, label: str) -> bool:
        """Writes the draft, if the bundle holds any of the users."""
        clear_replaced(located.folder)
        bundle = read_bundle(located.folder)
        (model, is_held), earlier = self.without_users(bundle, located), read_before_refit(located.folder, bundle)
        measured, was_held = self.without_users(earlier, located) if earlier else (None, False)
        self.report.searched.append(label)
        if is_held or was_held:
            write_bundle(revised(bundle, model, contents_of(measured) if measured else None), draft)
            self.report.changed.append(label)
        return is_held or was_held

    def in_folder(self, folder: Path) -> None:
        with home.scratch_folder() as scratch:
            if self.rewrite(Located(folder=folder, name=folder.name), scratch, str(folder)):
                replace_bundle(folder, scratch)

    def in_registry(self, name: str) -> None:
        """One version that cannot be rewritten does not shield the others."""
        from heedful.pipelines.registry.store import Store

        store, failures = Store(), []
        for number in store.numbers(name):
            try:
                with home.scratch_folder() as scratch:
                    is_held = self.rewrite(store.locate(name, number), scratch, f"{name}/{number}")
                    store.revise(name, number, scratch if is_held else None)
            except (UserError, OSError) as error:
                failures.append(f"{name}/{number} may still hold them. {error}")
        for folder in store.unregistered_bundles(name):
            self.in_folder(folder)
        if failures:
            raise UserError(
                "\n".join([*failures, "The other versions do not. Mend or delete these, and run this again."])
            )


def forget(name: Reference, users: str | int | Iterable[str | int]) -> Forgotten:
    """From every version of a registered name, or from the bundle at a path. Their files are rewritten in place."""
    ids = [
        plain_id(str(user).strip())
        for user in ([users] if isinstance(users, str) or not isinstance(users, Iterable) else users)
    ]
    if not ids or not all(ids):
        raise UserError("Name each user to forget by their id.")
    eraser = Eraser(list(dict.fromkeys(ids)))
    with turn(), cpu_threads():
        if is_path(name):
            eraser.in_folder(locate(name).folder)
        elif {"/", "@"} & set(str(name)):
            raise UserError(
                "A user is removed from every version, so give the name alone. A bundle's path starts with ./ or /."
            )
        else:
            eraser.in_registry(str(name))
    return eraser.report
