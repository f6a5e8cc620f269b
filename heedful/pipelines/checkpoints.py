"""What an unfinished training keeps, so that it can go on. One whose lock is free was interrupted."""

from __future__ import annotations

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter, ValidationError

from heedful.bundle import Manifest
from heedful.errors import Diverged, UserError
from heedful.evaluation.result import Epoch
from heedful.progress import say
from heedful.tables.files import whole_or_absent

NOTE = "note.json"
CURVE = TypeAdapter(list[Epoch])
# These change how fast a model trains, and so may differ on the machine that resumes.
OF_THE_MACHINE = ("threads", "precision")


class Saved(NamedTuple):
    epochs: int
    tensors: dict[str, Any]
    curve: list[Epoch]


class Note(BaseModel):
    name: str
    identity: dict[str, Any]
    run_id: str | None = None
    was_refused: bool = False  # to a training that differs. Only once, or a nightly job would never run again


class Checkpoint:
    def __init__(self, folder: Path, note: Note) -> None:
        self.folder, self.note, self.lock = folder, note, FileLock(folder / "lock", blocking=False)

    @property
    def has_progress(self) -> bool:
        return any(self.folder.glob("[!.]*.safetensors"))

    def write_note(self, run_id: str | None) -> None:
        self.note.run_id = run_id
        with whole_or_absent(self.folder / NOTE) as file:
            file.write(self.note.model_dump_json().encode())

    def save(self, stage: str, saved: Saved) -> None:
        import safetensors.torch

        tensors = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in saved.tensors.items()}
        facts = {"epochs": str(saved.epochs), "curve": CURVE.dump_json(saved.curve).decode()}
        with whole_or_absent(self.folder / f"{stage}.safetensors") as file:
            file.write(safetensors.torch.save(tensors, facts))

    def load(self, stage: str) -> Saved | None:
        import safetensors

        if not (path := self.folder / f"{stage}.safetensors").exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                facts, names = file.metadata(), file.keys()
                tensors = {name: file.get_tensor(name).clone() for name in names}
            return Saved(int(facts["epochs"]), tensors, CURVE.validate_json(facts["curve"]))
        except (safetensors.SafetensorError, ValueError, KeyError):
            say(f"The checkpoint {path} is damaged, so training starts from the beginning.")
            return None

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


def interrupted(place: Path) -> Iterator[Checkpoint]:
    """Each is locked while the caller looks at it. One whose note cannot be read is of no use, and is removed."""
    for note in sorted(place.glob(f"*/{NOTE}")):
        checkpoint = Checkpoint(note.parent, Note(name="", identity={}))
        with suppress(Timeout, FileNotFoundError, PermissionError), checkpoint.lock:
            try:
                checkpoint.note = Note.model_validate_json(note.read_bytes())
            except ValidationError:
                checkpoint.remove()
            else:
                yield checkpoint


@contextmanager
def checkpoint_for(place: Path, manifest: Manifest, files: Mapping[str, str], resume: bool) -> Iterator[Checkpoint]:
    """Removed on success, with every earlier attempt under that name, and otherwise kept if it holds an epoch."""
    settings = {key: value for key, value in manifest.settings.items() if key not in OF_THE_MACHINE}
    identity = {"model": manifest.model, "data": manifest.data_digest, "seed": manifest.seed, **settings}
    identity |= {f"the content of {name}": digest for name, digest in files.items()}
    note = Note(name=manifest.name, identity=json.loads(json.dumps(identity)))
    checkpoint = (to_resume(place, note) if resume else None) or Checkpoint(place / uuid.uuid4().hex, note)
    checkpoint.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with checkpoint.lock.acquire(timeout=10, blocking=True):
        try:
            checkpoint.write_note(checkpoint.note.run_id)
            yield checkpoint
        except BaseException as error:
            if checkpoint.has_progress and not isinstance(error, Diverged):
                say("Training stopped. The same command with --resume goes on from the last whole epoch.")
            else:
                checkpoint.remove()
            raise
        for earlier in interrupted(place):
            if earlier.note.name == note.name:
                earlier.remove()
        checkpoint.remove()


def to_resume(place: Path, note: Note) -> Checkpoint | None:
    named = [found for found in interrupted(place) if found.note.name == note.name and found.has_progress]
    named.sort(key=lambda found: found.folder.stat().st_mtime, reverse=True)
    if not named:
        say(f"No training of {note.name} was interrupted, so this one starts from the beginning.")
        return None
    if same := [found for found in named if found.note.identity == note.identity]:
        return same[0]
    changed = [key for key, value in note.identity.items() if named[0].note.identity.get(key) != value]
    difference = f"The interrupted training of {note.name} differs from this one in: {', '.join(changed)}."
    if named[0].note.was_refused:
        say(f"{difference} This one starts from the beginning.")
        return None
    named[0].note.was_refused = True
    named[0].write_note(named[0].note.run_id)
    raise UserError(f"{difference} Give the same data and options to go on, or repeat this command to start again.")
