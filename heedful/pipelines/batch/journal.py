"""A job's finished partitions and its copy of the model, kept until the output is whole."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from heedful.bundle import copy_bundle
from heedful.errors import UserError
from heedful.explain.usage import Usage
from heedful.pipelines.batch.outputs import Output
from heedful.pipelines.batch.work import Scored
from heedful.pipelines.located import Located
from heedful.pipelines.registry.references import Reference, locate
from heedful.progress import say
from heedful.tables.files import whole_or_absent

JOB = "job.json"


class Journal:
    def __init__(self, output: Output) -> None:
        self.output, self.folder = output, output.job_folder
        self.parts, self.scratch = self.folder / "parts", self.folder / "rows"

    @contextmanager
    def held(self, can_resume: bool = True) -> Iterator[None]:
        """A job that fails keeps its folder only if there is something to resume from."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        try:
            lock = FileLock(self.folder / "lock").acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another job is writing {self.output}. Wait for it, or name another output.") from None
        with lock:
            try:
                yield
            finally:
                shutil.rmtree(self.scratch if can_resume and self.finished() else self.folder, ignore_errors=True)

    def model_for(self, reference: Reference, identity: dict[str, Any], restart: bool) -> Located:
        """The model that this same job began with, whatever its name has come to mean since."""
        job, bundle = self.folder / JOB, self.folder / "bundle"
        if job.exists() and self.finished() and not restart:
            earlier = json.loads(job.read_bytes())
            if earlier["identity"] == identity:
                model = Located(folder=bundle, **earlier["model"])
                say(f"Resuming after {len(self.finished()):,} partitions, still with {model}. See --restart.")
                return model
            say("The input or the options have changed since the unfinished job, so it begins again.")
        model = locate(reference)
        for folder in (self.parts, bundle):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        copy_bundle(model.folder, bundle)
        with whole_or_absent(job) as file:
            file.write(json.dumps({"identity": identity, "model": model.model_dump(exclude={"folder"})}).encode())
        return model.model_copy(update={"folder": bundle})

    def finished(self) -> dict[int, Path]:
        return dict(sorted((int(part.name.split("-")[0]), part) for part in self.parts.glob("[0-9]*")))

    def usage(self) -> Usage:
        counts = (Usage.model_validate_json((self.parts / f"usage-{n}").read_bytes()) for n in self.finished())
        return sum(counts, Usage())

    def clear(self) -> None:
        shutil.rmtree(self.parts)

    def add(self, piece: Scored) -> None:
        draft = self.parts / f"draft-{piece.number}"
        with draft.open("wb" if piece.is_first else "ab") as file:
            file.write(piece.content)
            file.flush()
            os.fsync(file.fileno())
        if piece.usage is not None:
            with whole_or_absent(self.parts / f"usage-{piece.number}") as usage:
                usage.write(piece.usage.model_dump_json().encode())
            draft.rename(self.parts / f"{piece.number}-{piece.scored}-{piece.refused}")

    def finish(self) -> tuple[int, int]:
        """How many requests were scored and refused."""
        parts = self.finished().values()
        self.clear()
        scored, refused = (sum(int(part.name.split("-")[field]) for part in parts) for field in (1, 2))
        return scored, refused
