"""Writes docs/reference/settings.md from the models' settings classes. `make docs` runs it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from heedful.tasks.registry import TASKS, model_named, models
from heedful.tasks.settings import Settings, spelt

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "settings.md"
INTRODUCTION = """\
<!-- Written by `make docs` from the settings classes. Change their descriptions, and not this page. -->

# Settings

A setting changes how a model reads its data, what it predicts or how it trains.
[Training](../guides/training.md#settings) shows how to give a setting, and `heedful settings MODEL` prints one model's
settings in the terminal.

A model takes the settings of every model, those of its task, and its own. An empty default means that the setting is
off, or that Heedful chooses the value from the data. Write a list with commas, as in `--set attributes=age,sex`."""


def settings_of(model: str) -> type[Settings]:
    return model_named(model).SETTINGS


def meanings(settings: type[Settings]) -> dict[str, str]:
    return {name: meaning for name, _, meaning in settings.described()}


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def default_of(model: str, name: str) -> str:
    return code(spelt(settings_of(model).model_fields[name].default))


def defaults_of(group: Iterable[str], name: str) -> str:
    """One value, or each value with the models that have it."""
    holders: dict[str, list[str]] = {}
    for model in group:
        holders.setdefault(default_of(model, name), []).append(model)
    if len(holders) == 1:
        return next(iter(holders))
    return "; ".join(f"{default or 'empty'} for {', '.join(own)}" for default, own in holders.items())


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([header, "|---" * len(headings) + "|", *body])


def settings_table(group: Sequence[str], described: Mapping[str, str]) -> str:
    rows = ((code(name), defaults_of(group, name), meaning) for name, meaning in described.items())
    return table(("Setting", "Default", "Meaning"), rows)


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(code(f"{name}={spelt(value)}") for name, value in sorted(values.items()))


def notes_on(model: str) -> Iterator[str]:
    settings = settings_of(model)
    if for_outcomes := getattr(settings, "FOR_OUTCOMES", None):
        yield f"When it predicts an outcome, these defaults change: {assignments(for_outcomes)}."
    yield f"`preset=paper` sets {assignments(settings.PAPER)}." if settings.PAPER else "It has no `paper` preset."
    yield f"`heedful tune` searches {', '.join(map(code, settings().search()))}."


def common_section() -> Iterator[str]:
    common, every = meanings(Settings), list(models())
    varying = [name for name in common if len({default_of(model, name) for model in every}) > 1]
    yield "## Every model"
    rows = (
        (code(name), "By model, below" if name in varying else defaults_of(every, name), meaning)
        for name, meaning in common.items()
    )
    yield table(("Setting", "Default", "Meaning"), rows)
    by_model = ([code(model), *(default_of(model, name) for name in varying)] for model in every)
    yield table(("Model", *map(code, varying)), by_model)


def task_section(task: str, group: Sequence[str]) -> Iterator[str]:
    described = {
        model: {name: text for name, text in meanings(settings_of(model)).items() if name not in Settings.model_fields}
        for model in group
    }
    shared = {
        name: text
        for name, text in described[group[0]].items()
        if len(group) > 1 and all(own.get(name) == text for own in described.values())
    }
    yield f"## {task.capitalize()}"
    yield f"The [{task}](../tasks/{task}.md) page explains the task."
    if shared:
        yield settings_table(group, shared)
    for model in group:
        yield f"### {code(model)}"
        if own := {name: text for name, text in described[model].items() if name not in shared}:
            yield settings_table([model], own)
        yield from (fill(note, 120, break_on_hyphens=False) for note in notes_on(model))


def page() -> str:
    tasks = (block for task, group in TASKS.items() for block in task_section(task, group))
    return "\n\n".join([INTRODUCTION, *common_section(), *tasks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
