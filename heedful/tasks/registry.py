"""Every task and its models. Each is imported when it is first wanted."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from heedful.errors import unknown_name

if TYPE_CHECKING:
    from heedful.tasks.model import AnyModel
    from heedful.tasks.task import AnyTask

# `TASK` is in heedful/tasks/NAME/task.py, and each `MODEL` beside it in a file of the model's name.
TASKS = {
    "diagnoses": ("dipole", "gram", "transformer"),
    "clicks": ("dkn",),
    "recommendations": ("acf", "sasrec"),
    "ratings": ("dattn",),
    "documents": ("han", "dadm"),
    "summaries": ("crsum",),
    "answers": ("poa",),
    "cascades": ("cyan",),
    "questions": ("can", "coattention", "anl"),
    "texts": ("bahdanau", "luong", "ava", "sat", "logwriter"),
}


def models() -> dict[str, str]:
    """Each model's task."""
    return {model: task for task, own in TASKS.items() for model in own}


def task_named(name: str) -> type[AnyTask]:
    return import_module(f"heedful.tasks.{name}.task").TASK


def model_named(name: str) -> type[AnyModel]:
    if name not in models():
        raise unknown_name("model", name, models())
    return import_module(f"heedful.tasks.{models()[name]}.{name}").MODEL


def endpoint_of(task: str) -> str:
    return f"/v1/{task}"
