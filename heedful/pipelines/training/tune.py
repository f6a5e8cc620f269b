"""A search over settings with Optuna, judged by the validation loss alone, and then a training with the best."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

from heedful.errors import Diverged, UserError, missing_extra
from heedful.evaluation.result import Epoch, Result, Trial, Tuning
from heedful.pipelines.destination import Destination
from heedful.pipelines.training.fit import fit
from heedful.pipelines.training.train import Training, prepared
from heedful.progress import say
from heedful.tables.dataset import Data, Source, TableSource
from heedful.tasks.settings import Range, Space

if TYPE_CHECKING:
    import optuna

    from heedful.pipelines.registry.runs import Run

RANDOM_TRIALS = 5
EPOCHS_BEFORE_PRUNING = 3


def tune(
    model: str,
    data: Data,
    *,
    trials: int = 20,
    name: str | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    promote: bool = False,
    output: str | PathLike[str] | None = None,
    promote_if_better: bool = False,
    predictions: str | PathLike[str] | None = None,
) -> Result:
    """As `train`, after trying this many settings. Those in `settings` stay fixed. The first trial is the defaults."""
    if not find_spec("optuna"):
        raise missing_extra("Tuning", "tune")
    if trials < 1:
        raise UserError("Tuning needs at least one trial.")
    source, fixed = Source(data, format, columns or {}, tables or {}), settings or {}
    destination = Destination.of(output, promote, promote_if_better, predictions)
    with prepared(model, source, name, fixed, seed, device, destination) as training:
        space = {key: values for key, values in training.model.settings.search().items() if key not in fixed}
        if not space:
            raise UserError("Every setting that tuning searches is fixed by --set or --config. Use `heedful train`.")
        with run_of(training, f"tune {training.name}", None) as parent:
            training.tuning = tuning = search(training, space, trials, parent)
            say(f"The best settings are {described(tuning.best)}.")
            if parent:
                parent.log_settings(tuning.best)
            training.model = training.model.with_settings(tuning.best)
            return training.run(parent=parent)


def run_of(training: Training, name: str, parent: Run | None) -> AbstractContextManager[Run | None]:
    if training.destination.output or not training.processes.is_main:
        return nullcontext()
    from heedful.pipelines.registry.store import Store

    return Store(create=True).run(name, parent)


def search(training: Training, space: Space, n_trials: int, parent: Run | None) -> Tuning:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=training.seed, n_startup_trials=RANDOM_TRIALS),
        pruner=optuna.pruners.MedianPruner(RANDOM_TRIALS, EPOCHS_BEFORE_PRUNING),
    )
    defaults = {key: getattr(training.model.settings, key) for key in space}
    study.enqueue_trial(defaults)
    trials = []
    for number in range(1, n_trials + 1):
        trial = study.ask()
        settings = {key: suggested(trial, key, values, defaults[key]) for key, values in space.items()}
        say(f"Trial {number} of {n_trials}: {described(settings)}")
        with run_of(training, f"trial {number}", parent) as run:
            trials.append(outcome := attempt(training, settings, trial, run))
        if outcome.stopped:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, outcome.validation_loss)
    if all(trial.stopped for trial in trials):
        raise UserError("Every trial diverged. Give a lower --set learning_rate.")
    return Tuning(best=study.best_params, trials=trials)


def suggested(trial: optuna.Trial, key: str, values: Range | tuple[Any, ...], default: Any) -> Any:
    if isinstance(values, Range):
        return trial.suggest_float(
            key, min(values.low, default), max(values.high, default), log=values.log and default > 0
        )
    return trial.suggest_categorical(key, list(dict.fromkeys([*values, default])))


def attempt(training: Training, settings: dict[str, Any], trial: optuna.Trial, run: Run | None) -> Trial:
    """Only `fit` runs, which reads the training and validation parts."""
    import optuna

    outcome = Trial(settings=settings)

    def watch(curve: list[Epoch]) -> None:
        outcome.validation_loss = min(epoch.validation_loss for epoch in curve)
        trial.report(outcome.validation_loss, len(curve))
        if run:
            run.watch(curve)
        if trial.should_prune():
            raise optuna.TrialPruned

    # Each trial starts from the last one's model, and so keeps what is slow to make, such as a graph's embedding.
    training.model = training.model.with_settings(settings)
    try:
        fit(training.model, training.seed, training.processes, watch=watch)
    except (optuna.TrialPruned, Diverged) as stop:
        outcome.stopped = "diverged" if isinstance(stop, Diverged) else "pruned"
    if run:
        run.log_trial(outcome)
    return outcome


def described(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={f'{value:.3g}' if isinstance(value, float) else value}" for key, value in settings.items()
    )
