"""From a user's tables to a measured bundle, registered in MLflow or written to a folder."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heedful import home
from heedful.bundle import CHECKPOINTS, Bundle, Manifest, write_bundle
from heedful.errors import UserError
from heedful.evaluation.result import Result, Tuning
from heedful.features.splits import Part, check_seed
from heedful.pipelines.checkpoints import Checkpoint, checkpoint_for
from heedful.pipelines.destination import Destination, write_with_report
from heedful.pipelines.devices import cpu_threads, reporting_exhaustion
from heedful.pipelines.located import Located, checked_name
from heedful.pipelines.measure import measure
from heedful.pipelines.predictions import write_predictions
from heedful.pipelines.predictors import predictor_of
from heedful.pipelines.training.fit import Watcher, fit, refit
from heedful.pipelines.training.preparation import ready_to_train
from heedful.pipelines.training.processes import ProcessGroup
from heedful.progress import say
from heedful.tables.dataset import Data, Dataset, Source, TableSource
from heedful.tasks.model import AnyModel
from heedful.tasks.registry import model_named
from heedful.version import VERSION

if TYPE_CHECKING:
    from heedful.pipelines.registry.runs import Run


def train(
    model: str,
    data: Data,
    *,
    name: str | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    promote: bool = False,
    output: str | PathLike[str] | None = None,
    resume: bool = False,
    promote_if_better: bool = False,
    predictions: str | PathLike[str] | None = None,
) -> Result:
    """Trains a model, measures it beside baselines on a held-out part, and registers it.

    `data` is a folder, a file, a database's URL, a DataFrame, or a mapping from table names to files and DataFrames.
    With `output`, the bundle is written to that folder and MLflow is not used.
    """
    source = Source(data, format, columns or {}, tables or {})
    destination = Destination.of(output, promote, promote_if_better, predictions)
    with prepared(model, source, name, settings or {}, seed, device, destination) as training:
        return training.run(resume)


@contextmanager
def prepared(
    model: str,
    source: Source,
    name: str | None,
    settings: Mapping[str, Any],
    seed: int,
    device: str,
    destination: Destination,
) -> Iterator[Training]:
    """Every mistake that can be found before training is found here."""
    kind = model_named(model)
    chosen, name = kind.SETTINGS.of(settings), checked_name(model if name is None else name)
    check_seed(seed)
    processes = ProcessGroup.joined(device)
    if processes.is_main and not destination.output:
        from heedful.pipelines.registry.store import Store

        Store.check_reachable()
    with cpu_threads(chosen.threads), reporting_exhaustion():
        created, dataset, digest = ready_to_train(kind, source, chosen, seed, processes)
        dataset.summary.show(dataset.synthetic)
        yield Training(model, name, seed, source, dataset, digest, created, processes, destination)


@dataclass
class Training:
    model_name: str
    name: str
    seed: int
    source: Source
    dataset: Dataset
    digest: str
    model: AnyModel
    processes: ProcessGroup
    destination: Destination
    tuning: Tuning | None = None

    def manifest(self) -> Manifest:
        return Manifest(
            heedful_version=VERSION,
            name=self.name,
            model=self.model_name,
            model_format=self.model.FORMAT_VERSION,
            settings=self.model.settings.model_dump(mode="json"),
            seed=self.seed,
            data_digest=self.digest,
            synthetic=self.dataset.synthetic,
        )

    def run(self, resume: bool = False, parent: Run | None = None) -> Result:
        result = None
        if not self.processes.is_main:
            self.follow()
        elif output := self.destination.output:
            with self.checkpoint(output / CHECKPOINTS, resume) as checkpoint:
                result = write_with_report(self.bundle(checkpoint), output)
        else:
            result = self.track(resume, parent)
            if self.destination.promote_if_better:
                self.challenge(result)
        result = self.processes.broadcast(result)
        assert result is not None
        return result

    def checkpoint(self, place: Path, resume: bool) -> AbstractContextManager[Checkpoint]:
        return checkpoint_for(place, self.manifest(), self.dataset.file_digests, resume)

    def follow(self) -> None:
        fitted = fit(self.model, self.seed, self.processes)
        if again := self.model.refitting():
            refit(again, fitted.best_epoch, self.seed, self.processes)

    def bundle(self, checkpoint: Checkpoint, watch: Watcher | None = None) -> Bundle:
        model, manifest = self.model, self.manifest()
        say(f"Training {self.model_name} on {self.processes}.")
        fitted = fit(model, self.seed, self.processes, checkpoint, watch)
        say(f"Keeping epoch {fitted.best_epoch}. Measuring it and the baselines on the test part.")
        bundle = Bundle(manifest, model.contents(fitted.network))
        predictor = predictor_of(bundle, Located(folder=Path(), name=self.name), str(self.processes.device))
        evaluation = predictor.scorer.task.evaluate(predictor, model.split.examples, model.split.parts[Part.TEST])
        record = measure(evaluation, predictor, manifest, self.dataset, self.digest)
        if self.destination.predictions:
            write_predictions(evaluation, predictor, self.destination.predictions)
        if again := model.refitting():
            say("Training again with the held-out rows too.")
            bundle.measured = bundle.contents
            bundle.contents = again.contents(refit(again, fitted.best_epoch, self.seed, self.processes, checkpoint))
        manifest.refitted = record.result.refitted = again is not None
        record.result.figures, record.result.tuning = record.result.figures | model.figures(), self.tuning
        record.split, record.curve, record.best_epoch = model.split.sentence, fitted.curve, fitted.best_epoch
        bundle.record = record.model_dump(mode="json")
        return bundle

    def challenge(self, result: Result) -> None:
        from heedful.pipelines.promotion import challenge

        settings = self.model.settings
        reading = {key: value for key in settings.READING if (value := getattr(settings, key))}
        challenge(result, self.source, reading, str(self.processes.device))

    def track(self, resume: bool, parent: Run | None) -> Result:
        from heedful.pipelines.registry.store import Store

        store = Store(create=True)
        store.mark_interrupted()
        with (
            self.checkpoint(home.private_folder(home.CHECKPOINTS), resume) as checkpoint,
            store.run(self.name, parent, checkpoint.note.run_id) as run,
            home.scratch_folder() as scratch,
        ):
            checkpoint.write_note(run.id)
            run.log_settings(self.manifest().settings | {"model": self.model_name, "seed": self.seed})
            write_bundle(self.bundle(checkpoint, run.watch), folder := scratch / "bundle")
            try:
                return store.register(folder, self.name, self.destination.promote, run)
            except (UserError, OSError) as error:
                kept = folder.rename(home.private_folder(home.UNREGISTERED) / f"{self.name}-{scratch.name[:8]}")
                checkpoint.remove()
                raise UserError(
                    f"{error}\nTraining finished, and its bundle is kept. When MLflow works again, run: "
                    f"heedful register {shlex.quote(str(kept))}{' --promote' * self.destination.promote}"
                ) from None
