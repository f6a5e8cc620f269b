"""What training would understand from some data, without training."""

from collections.abc import Mapping
from typing import Any

from heedful.features.splits import check_seed
from heedful.pipelines.devices import cpu_threads
from heedful.tables.dataset import Data, Source, TableSource, read_dataset
from heedful.tables.summary import Summary
from heedful.tasks.registry import model_named


def check(
    model: str,
    data: Data,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Summary:
    """Raises whatever `train` would raise before its first epoch. Nothing is written."""
    kind = model_named(model)
    check_seed(seed)
    chosen = kind.SETTINGS.of(settings or {})
    with cpu_threads(chosen.threads):
        dataset = read_dataset(Source(data, format, columns or {}, tables or {}), kind.TASK.layout(chosen))
        dataset.is_only_checked = True
        kind.create(dataset, chosen, seed)
    return dataset.summary
