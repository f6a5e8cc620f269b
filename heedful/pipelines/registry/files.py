"""A run's bundle as files: in the home, or on a team's server with a copy in the home."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from heedful.bundle import MANIFEST, files_of, read_manifest, replace_bundle
from heedful.home import (
    ARTIFACTS,
    DOWNLOADS,
    UNREGISTERED,
    home,
    private_folder,
    scratch_folder,
    team_server,
    tracking_uri,
)
from heedful.pipelines.pyfunc import BUNDLE_IN_MODEL, name_beside
from heedful.pipelines.registry.mlflow_calls import reporting_failures

BUNDLE = f"model/{BUNDLE_IN_MODEL}"


class RunFiles:
    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self.client, self.run_id = client, run_id
        # MLflow records absolute paths, which are wrong once the home has been moved or copied.
        self.embedded = home() / ARTIFACTS / run_id / "artifacts"

    @property
    def on_server(self) -> ArtifactRepository:
        return get_artifact_repository(self.client.get_run(self.run_id).info.artifact_uri, tracking_uri())

    def bundle(self, revision: str) -> Path:
        """A copy of an earlier revision holds a user who has been forgotten, so it goes."""
        if not team_server():
            return self.embedded / BUNDLE
        folder = private_folder(DOWNLOADS) / "-".join(filter(None, (self.run_id, revision[:16])))
        with FileLock(folder.with_name(f"{self.run_id}.lock")):
            self.remove_copies(but=folder)
            if not folder.exists():
                with scratch_folder() as scratch, reporting_failures():
                    fetched = Path(self.client.download_artifacts(self.run_id, BUNDLE, str(scratch)))
                    read_manifest(fetched)
                    fetched.rename(folder)
        return folder

    def remove_copies(self, but: Path | None = None) -> None:
        for folder in (home() / DOWNLOADS).glob(f"{self.run_id}*"):
            if folder.is_dir() and folder != but:
                shutil.rmtree(folder)

    def replace(self, source: Path) -> None:
        """On a server this is not atomic. The copy in the home stays, so that trying again mends a failure."""
        if not team_server():
            replace_bundle(self.embedded / BUNDLE, source)
            return
        artifacts, files = self.on_server, files_of(source)
        for file in files:
            artifacts.log_artifact(str(file), BUNDLE)
        for listed in artifacts.list_artifacts(BUNDLE):
            if PurePosixPath(listed.path).name not in {file.name for file in files}:
                artifacts.delete_artifacts(listed.path)

    def delete(self) -> None:
        if team_server():
            self.remove_copies()
            self.on_server.delete_artifacts("model")
        elif (self.embedded / "model").exists():
            shutil.rmtree(self.embedded / "model")


def bundles_in_the_home(name: str) -> Iterator[Path]:
    """Every run's of this name, whether or not it became a version, and those that wait to be registered."""
    for manifest in sorted((home() / ARTIFACTS).glob(f"*/artifacts/{BUNDLE}/{MANIFEST}")):
        if name_beside(manifest.parent) == name:
            yield manifest.parent
    yield from sorted((home() / UNREGISTERED).glob(f"{name}-{'[0-9a-f]' * 8}"))
