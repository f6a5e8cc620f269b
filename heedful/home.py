"""Where state lives."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("HEEDFUL_HOME") or ".heedful").expanduser().resolve()


def made_home() -> Path:
    """The home, which only its owner can read and which git ignores in any project."""
    if not home().exists():
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        (home() / ".gitignore").write_text("*\n")
    return home()


def embedded_store() -> Path:
    return home() / "mlflow.db"


def team_server() -> str | None:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    is_embedded = uri and uri.startswith("sqlite:///") and Path(uri[len("sqlite:///") :]).resolve() == embedded_store()
    return None if is_embedded else uri or None


def tracking_uri() -> str:
    """The MLflow store in use, for `mlflow.set_tracking_uri`."""
    return team_server() or f"sqlite:///{embedded_store()}"


def report_path(run_id: str) -> Path:
    return made_home() / "reports" / f"{run_id}.html"


def checkpoints_folder() -> Path:
    return home() / "checkpoints"
