"""MLflow: runs, versions of a bundle as a pyfunc model, and the `champion` alias."""

from __future__ import annotations

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.entities import RunInfo
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import BaseModel

from heedful.bundle import read_manifest, read_record
from heedful.errors import UserError, unknown_name
from heedful.evaluation.result import Record, Result
from heedful.home import (
    ARTIFACTS,
    CHECKPOINTS,
    clear_scratch,
    embedded_store,
    home,
    made_home,
    private_folder,
    registry_uri,
    scratch_folder,
    team_server,
    tracking_uri,
)
from heedful.pipelines.checkpoints import interrupted
from heedful.pipelines.located import Located, checked_name
from heedful.pipelines.pyfunc import save_pyfunc
from heedful.pipelines.registry.files import BUNDLE, RunFiles, bundles_in_the_home
from heedful.pipelines.registry.mlflow_calls import all_pages, already_there, reporting_failures
from heedful.pipelines.registry.runs import MODEL_TAG, Run, tags_of

EXPERIMENT = "heedful"
CHAMPION = "champion"
CHAMPIONS_TAG = "heedful.champions"
REVISION_TAG = "heedful.revision"
MAX_CHAMPIONS = 100


class Version(BaseModel):
    name: str
    version: int
    model: str
    aliases: list[str]
    metric: str
    value: float
    best_baseline: float
    synthetic: bool

    def cells(self) -> tuple[str, ...]:
        figures = (self.metric, f"{self.value:.4f}", f"{self.best_baseline:.4f}")
        return (
            self.name,
            str(self.version),
            ", ".join(self.aliases),
            self.model,
            *figures,
            "synthetic" * self.synthetic,
        )


class Store:
    def __init__(self, create: bool = False) -> None:
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        if not team_server() and not create and not embedded_store().exists():
            raise UserError(f"No model has been trained in {home()}. Run `heedful train`, or set HEEDFUL_HOME.")
        # Two processes that both found no tables, or no champion, would both make them.
        self.turn: AbstractContextManager[Any] = nullcontext()
        if not team_server() and os.access(made_home(), os.W_OK):
            self.turn = FileLock(home() / "mlflow.lock")
        with self.turn, reporting_failures():
            if not team_server() and embedded_store().exists():
                # MLflow would try a damaged file again and again, for minutes.
                with closing(sqlite3.connect(embedded_store())) as database:
                    database.execute("SELECT count(*) FROM sqlite_master")
            self.client = mlflow.MlflowClient(tracking_uri(), registry_uri())
            self.client.search_registered_models(max_results=1)

    @classmethod
    def check_reachable(cls) -> None:
        """So that a wrong address or a damaged file is found before the data is read."""
        if cls.exists():
            cls()

    @staticmethod
    def exists() -> bool:
        return bool(team_server()) or embedded_store().exists()

    def names(self) -> list[str]:
        return sorted({version.name for version in self._versions()})

    def _versions(self, name: str | None = None) -> list[ModelVersion]:
        query = f"name = '{checked_name(name)}'" if name else f"tags.`{MODEL_TAG}` LIKE '%'"
        with reporting_failures():
            found = [v for v in all_pages(self.client.search_model_versions, query) if MODEL_TAG in v.tags]
        return sorted(found, key=lambda version: (version.name, int(version.version)))

    def aliases(self, name: str) -> dict[str, int]:
        with reporting_failures():
            return {alias: int(version) for alias, version in self.client.get_registered_model(name).aliases.items()}

    def versions(self) -> list[Version]:
        aliases = {name: self.aliases(name) for name in self.names()}
        return [
            Version.model_validate(
                {key.removeprefix("heedful."): value for key, value in found.tags.items()}
                | {"name": found.name, "version": found.version}
                | {"aliases": [alias for alias, number in aliases[found.name].items() if number == int(found.version)]}
            )
            for found in self._versions()
        ]

    def champions(self) -> list[Located]:
        return [self.locate(name) for name in self.names() if CHAMPION in self.aliases(name)]

    def find(self, name: str, number: int | None = None, alias: str | None = None) -> ModelVersion:
        versions = {int(version.version): version for version in self._versions(name)}
        if not versions:
            raise unknown_name("registered model", name, self.names())
        if number is None:
            aliases = self.aliases(name)
            if (alias or CHAMPION) not in aliases:
                raise unknown_name(f"alias of {name} called", alias or CHAMPION, aliases)
            number = aliases[alias or CHAMPION]
        if number not in versions:
            raise UserError(f"{name} has no version {number}. Its versions are: {', '.join(map(str, versions))}.")
        return versions[number]

    def locate(self, name: str, number: int | None = None, alias: str | None = None) -> Located:
        version = self.find(name, number, alias)
        revision, followed = version.tags.get(REVISION_TAG, ""), None if number else alias or CHAMPION
        folder = self._files(version).bundle(revision)
        return Located(folder=folder, name=name, version=int(version.version), alias=followed, revision=revision)

    def _files(self, version: ModelVersion) -> RunFiles:
        return RunFiles(self.client, str(version.run_id))

    def numbers(self, name: str) -> list[int]:
        if not (versions := self._versions(name)):
            raise unknown_name("registered model", name, self.names())
        return [int(version.version) for version in versions]

    def revision_of(self, name: str, number: int) -> str:
        with reporting_failures():
            return self.client.get_model_version(name, str(number)).tags.get(REVISION_TAG, "")

    def revise(self, name: str, number: int, source: Path | None) -> None:
        """Puts this bundle, if any, in the version's place. The tag tells services and other machines to fetch it."""
        version = self.find(name, number)
        files, revision = self._files(version), version.tags.get(REVISION_TAG, "")
        manifest = read_manifest(source or files.bundle(revision))
        with reporting_failures(Exception):
            if source:
                files.replace(source)
            if manifest.revised and manifest.checksum != revision:
                self.client.set_model_version_tag(name, str(number), REVISION_TAG, manifest.checksum)
                files.remove_copies()

    def unregistered_bundles(self, name: str) -> list[Path]:
        """Such as those whose registration failed, or whose version was deleted on MLflow's own pages."""
        registered = {self._files(version).embedded / BUNDLE for version in self._versions(name)}
        return [folder for folder in bundles_in_the_home(name) if folder not in registered]

    def promote(self, name: str, number: int, in_place_of: int | None = None) -> bool:
        """Nothing changes if the champion is no longer `in_place_of`."""
        read_manifest(self.locate(name, number).folder)
        with self.turn, reporting_failures():
            if in_place_of not in (None, self.aliases(name).get(CHAMPION)):
                return False
            self._set_champions(name, [*self._champions(name), number])
        return True

    def delete(self, name: str, number: int) -> None:
        """Its bundle goes first, so that a failure can be mended by trying again. The run's figures and report stay."""
        with self.turn, reporting_failures(Exception):
            version = self.find(name, number)
            if self.aliases(name).get(CHAMPION) == number:
                raise UserError(f"Version {number} is the champion of {name}. Promote another first.")
            self._files(version).delete()
            self.client.delete_model_version(name, str(number))

    def tag_run(self, run_id: str, key: str, value: str) -> None:
        with reporting_failures():
            self.client.set_tag(run_id, key, value)

    def rollback(self, name: str) -> int:
        """Gives the alias back to the version that had it before, and returns that."""
        champion = int(self.find(name).version)
        with self.turn, reporting_failures():
            existing = {int(version.version) for version in self._versions(name)}
            champions = [number for number in self._champions(name) if number in existing]
            while champions and champions[-1] == champion:
                champions.pop()
            if not champions:
                raise UserError(f"{name} had no champion before version {champion}. Choose one with `heedful promote`.")
            read_manifest(self.locate(name, champions[-1]).folder)
            self._set_champions(name, champions)
        return champions[-1]

    def _champions(self, name: str) -> list[int]:
        """The champions in turn, ending with today's even if MLflow's own pages chose it."""
        model = self.client.get_registered_model(name)
        numbers = [*model.tags.get(CHAMPIONS_TAG, "").split(), *filter(None, [model.aliases.get(CHAMPION)])]
        return [number for number, _ in groupby(map(int, numbers))]

    def _set_champions(self, name: str, champions: list[int]) -> None:
        self.client.set_registered_model_alias(name, CHAMPION, str(champions[-1]))
        self.client.set_registered_model_tag(name, CHAMPIONS_TAG, " ".join(map(str, champions[-MAX_CHAMPIONS:])))

    def register(self, folder: Path, name: str | None = None, promote: bool = False, run: Run | None = None) -> Result:
        """The version is made last, so that nothing unfinished can become the champion."""
        manifest, record = read_manifest(folder), Record.model_validate(read_record(folder))
        result = record.result
        result.name = name = checked_name(name or manifest.name)
        with nullcontext(run) if run else self.run(name) as run, scratch_folder() as scratch:
            save_pyfunc(folder, name, scratch)
            with reporting_failures(Exception):  # each kind of artifact store has errors of its own
                run.log_record(record)
                self.client.log_artifacts(run.id, str(scratch), "model")
            with self.turn, reporting_failures():
                version = self._new_version(name, run, record)
                if promote or CHAMPION not in self.aliases(name):
                    self._set_champions(name, [*self._champions(name), int(version.version)])
                result.version, result.champion = int(version.version), self.aliases(name)[CHAMPION]
        return result

    def _new_version(self, name: str, run: Run, record: Record) -> ModelVersion:
        """A proxy may give up on a call that then succeeds, and MLflow's client repeats it."""
        with already_there():
            self.client.create_registered_model(name)
        failure = None
        try:
            self.client.create_model_version(name, f"{run.artifacts}/model", run.id, tags=tags_of(record))
        except MlflowException as error:
            failure = error
        made = [version for version in self._versions(name) if version.run_id == run.id]
        if not made:
            raise failure or MlflowException(f"The new version of {name} cannot be found")
        aliased = self.aliases(name).values()
        kept = next((version for version in made if int(version.version) in aliased), made[0])
        for repeated in made:
            if repeated is not kept:
                with suppress(MlflowException):
                    self.client.delete_model_version(name, repeated.version)
        return kept

    @contextmanager
    def run(self, name: str, parent: Run | None = None, resumed: str | None = None) -> Iterator[Run]:
        """Ends as FINISHED, FAILED or, when it is interrupted, KILLED."""
        with reporting_failures():
            if info := self._info(resumed):
                self.client.update_run(info.run_id, "RUNNING")
            else:
                tags = {"mlflow.parentRunId": parent.id} if parent else {}
                with self.turn:
                    info = self.client.create_run(self._experiment(), run_name=name, tags=tags).info
            try:
                yield Run(self.client, info)
            except BaseException as error:
                self._end(info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
                raise
            self._end(info.run_id, "FINISHED")

    def _end(self, run_id: str, status: str) -> None:
        """What happened to the work matters more than whether MLflow has heard of it."""
        with suppress(UserError), reporting_failures():
            self.client.set_terminated(run_id, status)

    def _info(self, run_id: str | None) -> RunInfo | None:
        """None if the run has been deleted, or is in another store or in a home that has moved."""
        with suppress(MlflowException):
            info = self.client.get_run(run_id).info if run_id else None
            if info and info.lifecycle_stage == "active" and info.experiment_id == self._experiment():
                return info
        return None

    def mark_interrupted(self) -> None:
        """A process that was killed outright could not say so itself."""
        clear_scratch()
        for checkpoint in interrupted(home() / CHECKPOINTS):
            if (info := self._info(checkpoint.note.run_id)) and info.status == "RUNNING":
                self._end(info.run_id, "KILLED")
            if not checkpoint.has_progress:
                checkpoint.remove()

    def _experiment(self) -> str:
        """In the embedded store, one whose artifacts lie in the home where it is now."""
        wanted = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if not wanted and (id_ := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            wanted = self.client.get_experiment(id_).name
        location, first = None if team_server() else private_folder(ARTIFACTS).as_uri(), wanted or EXPERIMENT
        for name in (first, *(f"{first}-{number}" for number in range(2, 1000))):
            if not self.client.get_experiment_by_name(name):
                with already_there():
                    self.client.create_experiment(name, location)
            experiment = self.client.get_experiment_by_name(name)
            if (
                experiment
                and experiment.lifecycle_stage == "active"
                and location in (None, experiment.artifact_location)
            ):
                return experiment.experiment_id
        raise UserError(f"MLflow has no experiment that Heedful can write to. Restore the one called '{first}'.")
