"""Where a new model goes: into a folder, or into the registry and perhaps in the champion's place."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from heedful.bundle import Bundle, check_destination, write_bundle
from heedful.errors import UserError
from heedful.evaluation.report import REPORT, write_report
from heedful.evaluation.result import Record, Result
from heedful.pipelines.predictions import checked_predictions_file

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class Destination:
    output: Path | None
    promote: bool
    promote_if_better: bool
    predictions: Path | None

    @classmethod
    def of(
        cls, output: AnyPath | None, promote: bool, promote_if_better: bool = False, predictions: AnyPath | None = None
    ) -> Destination:
        file = checked_predictions_file(predictions)
        if promote and promote_if_better:
            raise UserError("Give --promote or --promote-if-better, not both.")
        if output is not None:
            if promote or promote_if_better:
                raise UserError(
                    "--output registers nothing, so there is nothing to promote. Use `heedful register` later."
                )
            if file and file.resolve().is_relative_to(Path(output).resolve()):
                raise UserError(
                    "Predictions are people's rows, which no bundle may hold. Name a file outside --output."
                )
            check_destination(Path(output))
        return cls(None if output is None else Path(output), promote, promote_if_better, file)


def write_with_report(bundle: Bundle, folder: Path) -> Result:
    write_bundle(bundle, folder)
    record = Record.model_validate(bundle.record)
    write_report(record, folder / REPORT)
    return record.result
