"""From an evaluation to a record: the step that training and evaluation share."""

from heedful.bundle import Manifest
from heedful.evaluation.comparison import compare
from heedful.evaluation.mean_effects import mean_effects, sampled_effects
from heedful.evaluation.metrics import Evaluation
from heedful.evaluation.result import Record, Result
from heedful.explain.faithfulness import measure_faithfulness
from heedful.explain.overall import effects_in
from heedful.pipelines.predictors import ModelPredictor
from heedful.tables.dataset import Dataset

REQUESTS_TO_TRY = 2_000


def measure(
    evaluation: Evaluation, predictor: ModelPredictor, manifest: Manifest, dataset: Dataset, digest: str
) -> Record:
    task = predictor.scorer.task
    effects = sampled_effects(predictor, evaluation) if task.SHARES_EFFECTS else effects_in([])
    result = Result(
        name=predictor.model.name,
        version=predictor.model.version,
        model=manifest.model,
        predicts=task.predicts(),
        synthetic=dataset.synthetic,
        faithfulness=measure_faithfulness(predictor, evaluation.requests.sample(REQUESTS_TO_TRY)),
        data=dataset.summary,
        figures=dict(evaluation.figures),
        risks=list(evaluation.risks),
        intended_use=manifest.settings.get("intended_use") or None,
        **dict(compare(evaluation)),
    )
    settings = {**manifest.settings, "model": manifest.model, "seed": manifest.seed}
    return Record(
        result=result,
        settings=settings,
        data_digest=digest,
        device=dataset.device.partition(":")[0],
        mean_effects=mean_effects(task.shared_effects(effects)),
        sections=[*task.effect_sections(effects), *evaluation.sections],
    )
