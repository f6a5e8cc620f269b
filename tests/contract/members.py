"""The models in the contract suite. One joins with a line in MEMBERS."""

from dataclasses import dataclass, field
from types import ModuleType

import heedful
from heedful.tasks.registry import model_named
from tests.contract import (
    answers,
    articles,
    captions,
    cascades,
    clicks,
    clips,
    diagnoses,
    documents,
    hospital,
    pictures,
    ratings,
    readings,
    recommendations,
    stories,
    summaries,
    titles,
    ward,
)


@dataclass(frozen=True)
class Member:
    """`task` has PROBES, generate(signal), tied(data), snapshots(data) and training_step(model, network, ...)."""

    model: str
    task: ModuleType
    metric: str
    naive_baseline: str
    least_gain: float
    attended_kinds: set[str]
    settings: dict = field(default_factory=dict)

    def settings_with(self, **wanted):
        """Of those, the ones that this model has."""
        known = model_named(self.model).SETTINGS.model_fields
        return self.settings | {key: value for key, value in wanted.items() if key in known}


SMALL = {"width": 32, "learning_rate": 0.01, "epochs": 12, "refit": False}
OUTCOMES = SMALL | {"labels": "outcomes", "attributes": "age,discharge"}
TEXTS = {"width": 8, "epochs": 5, "learning_rate": 0.005}
PIXELS = SMALL | {"image_model": "pixels", "encoder": None, "dropout": 0.1, "linear_term": False}
WRITING = SMALL | {"width": 48, "learning_rate": 0.005, "epochs": 6, "dropout": 0.1, "test_share": 0.15, "beam": 3}
MEMBERS = {
    "dipole": Member("dipole", diagnoses, "ndcg_at_10", "most_frequent", 0.05, {"visit"}, SMALL),
    "dipole-outcomes": Member("dipole", hospital, "auroc", "own_history", 0.05, {"visit"}, OUTCOMES | {"refit": True}),
    "gram": Member("gram", diagnoses, "ndcg_at_10", "most_frequent", 0.05, {"ancestor"}, SMALL),
    "gram-outcomes": Member("gram", ward, "auroc", "own_history", 0.05, {"ancestor"}, OUTCOMES | {"ensemble": 2}),
    "transformer": Member("transformer", ward, "auroc", "own_history", 0.05, {"visit", "measurement"}, OUTCOMES),
    "dkn": Member(
        "dkn",
        clicks,
        "auc",
        "click_rate",
        0.2,
        {"click"},
        {"width": 16, "filters": 8, "epochs": 6, "learning_rate": 0.003},
    ),
    "acf": Member("acf", recommendations, "ndcg_at_20", "most_popular", 0.2, {"item", "component"}, {"width": 16}),
    "sasrec": Member("sasrec", recommendations, "ndcg_at_20", "most_popular", 0.2, {"item"}, {"width": 16}),
    "dattn": Member("dattn", ratings, "mse", "user_and_item_biases", 0.5, {"word"}),
    "han": Member("han", documents, "accuracy", "most_frequent", 0.3, {"sentence", "word"}, TEXTS),
    "dadm": Member("dadm", articles, "log_loss", "most_frequent", 0.3, {"day"}, TEXTS),
    "crsum": Member("crsum", summaries, "rouge_1", "first_sentences", 0.3, {"sentence", "word"}, TEXTS),
    "cyan": Member("cyan", cascades, "hits_at_10", "most_active", 0.3, {"event"}, {"width": 16, "epochs": 6}),
    "poa": Member("poa", answers, "map", "bm25", 0.1, {"word"}, TEXTS | {"encoder": None}),
    "can": Member("can", stories, "accuracy", "question_only", 0.4, {"sentence", "word"}, SMALL | {"epochs": 4}),
    "coattention": Member("coattention", pictures, "accuracy", "question_only", 0.4, {"region", "word"}, PIXELS),
    "anl": Member("anl", clips, "accuracy", "question_only", 0.4, {"frame", "attribute"}, PIXELS),
    "bahdanau": Member("bahdanau", titles, "bleu", "typical_text", 50, {"word"}, WRITING),
    "luong": Member("luong", titles, "bleu", "typical_text", 50, {"word"}, WRITING | {"attention": "predictive"}),
    "ava": Member("ava", titles, "bleu", "typical_text", 50, {"word", "character"}, WRITING),
    "sat": Member(
        "sat", captions, "bleu", "typical_text", 15, {"region"}, WRITING | {"image_model": "pixels", "epochs": 10}
    ),
    "logwriter": Member(
        "logwriter",
        readings,
        "bleu",
        "typical_text",
        40,
        {"channel", "value"},
        WRITING | {"width": 96, "epochs": 4},
    ),
}


class Trained:
    def __init__(self, name, folder):
        self.member, self.folder = MEMBERS[name], folder
        self.data = self.member.task.generate(signal=True)
        self.probes = self.member.task.PROBES
        self.result = heedful.train(self.member.model, self.data, settings=self.member.settings, output=folder)
        self.predictor = heedful.load(folder)
