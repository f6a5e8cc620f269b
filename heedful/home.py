"""Where state lives. What can hold people's data is readable by its owner alone, and ignored by git."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

ARTIFACTS, CACHE, CHECKPOINTS, DOWNLOADS, HISTORIES = "artifacts", "cache", "checkpoints", "downloads", "histories"
JOBS, REPORTS, SAMPLE, SCRATCH, UNREGISTERED = "jobs", "reports", "sample", "scratch", "unregistered"
FOLDERS = {ARTIFACTS, CACHE, CHECKPOINTS, DOWNLOADS, HISTORIES, JOBS, REPORTS, SAMPLE, SCRATCH, UNREGISTERED}
IGNORE_ALL = b"*\n"


def home() -> Path:
    return Path(os.environ.get("HEEDFUL_HOME") or ".heedful").expanduser().resolve()


def made_home() -> Path:
    """A folder that holds other things too, such as a project's root, is left as it is."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    if all(path.name in FOLDERS or path.name.startswith("mlflow.") for path in home().iterdir()):
        make_private(home())
    return home()


def private_folder(name: str) -> Path:
    folder, ignored = made_home() / name, home() / ".gitignore"
    folder.mkdir(exist_ok=True)
    if not (ignored.is_file() and ignored.read_bytes() == IGNORE_ALL):
        make_private(folder)
    return folder


def make_private(folder: Path) -> None:
    """Only once, so that whoever then opens it to a team keeps that choice."""
    if not (folder / ".gitignore").exists() and os.access(folder, os.W_OK):
        with suppress(PermissionError):  # a volume that belongs to someone else
            folder.chmod(0o700)
            (folder / ".gitignore").write_bytes(IGNORE_ALL)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In place of the system's temporary folder, where what a killed process leaves would stay."""
    clear_scratch()
    folder = private_folder(SCRATCH) / uuid.uuid4().hex
    with FileLock(folder.with_suffix(".lock")):
        try:
            folder.mkdir()
            yield folder
        finally:
            remove_scratch(folder)


def clear_scratch() -> None:
    for folder in (home() / SCRATCH).glob("[0-9a-f]" * 32):
        with suppress(Timeout, PermissionError), FileLock(folder.with_suffix(".lock"), blocking=False):
            remove_scratch(folder)


def remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)


def embedded_store() -> Path:
    return home() / "mlflow.db"


def team_server() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    is_embedded = uri and uri.startswith("sqlite:///") and Path(uri[len("sqlite:///") :]).resolve() == embedded_store()
    return None if is_embedded else uri or None


def tracking_uri() -> str:
    """The MLflow store in use, for `mlflow.set_tracking_uri`."""
    return team_server() or f"sqlite:///{embedded_store()}"


def registry_uri() -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri()


def report_path(run_id: str) -> Path:
    return made_home() / REPORTS / f"{run_id}.html"
