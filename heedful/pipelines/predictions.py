"""`--predictions`: the ids, truths and scores that a model was measured on, in a file that the user names."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from heedful.bundle import check_outside_bundles
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.predictor import AnyPredictor
from heedful.pipelines.batch.forms import columns_in, header_of, schema_of, suffix_of, write_csv_rows, write_parquet
from heedful.progress import progress, say
from heedful.tables.files import whole_or_absent

SCHEMA = schema_of(("example", "id", "time", "label", "truth", "score"))
DEPTH = 100
ROWS_A_PIECE = 100_000


def checked_predictions_file(name: str | PathLike[str] | None) -> Path | None:
    if name is None:
        return None
    suffix_of(file := Path(name), (".csv", ".parquet"))
    check_outside_bundles(file)
    if file.is_file() and columns_in(file) != SCHEMA.names:
        raise UserError(f"{file} holds something other than predictions, and is not replaced. Name another file.")
    return file


def write_predictions(evaluation: Evaluation, predictor: AnyPredictor, file: Path) -> None:
    rows = rows_of(evaluation, predictor)
    chunks = iter(lambda: list(islice(rows, ROWS_A_PIECE)), [])
    pieces = (pa.table(list(zip(*chunk, strict=True)), schema=SCHEMA) for chunk in chunks)
    file.parent.mkdir(parents=True, exist_ok=True)
    with whole_or_absent(file) as output:
        if file.suffix.lower() == ".parquet":
            write_parquet(pieces, SCHEMA, output)
        else:
            output.write(header_of(SCHEMA))
            for piece in pieces:
                write_csv_rows(piece, output)
    say(f"Wrote the predictions for {evaluation.requests.count:,} examples to {file}.")


def rows_of(evaluation: Evaluation, predictor: AnyPredictor) -> Iterator[tuple[Any, ...]]:
    """Of a ranking, the leading labels and the true ones."""
    requests = evaluation.requests
    for number, scores in enumerate(progress(predictor.scores(requests), "Writing predictions", requests.count)):
        truth = evaluation.truth(number)
        for label in dict.fromkeys([*islice(scores, 0 if truth.others is None else DEPTH), *truth.values]):
            yield number + 1, truth.id, truth.time, label, truth.values.get(label, truth.others), scores.get(label)
