"""The Transformer as a diagnoses model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from heedful.features.limits import MAX_WIDTH
from heedful.models.transformer import Transformer, TransformerShape
from heedful.ragged import Floats, Ints
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.visit_model import VisitModel, VisitSettings
from heedful.tasks.settings import Space

PAIRS_A_TOKEN = 128  # how many of self-attention's take the memory of one


class TransformerSettings(TransformerShape, VisitSettings):
    FOR_OUTCOMES: ClassVar[Mapping[str, Any]] = {**VisitSettings.FOR_OUTCOMES, "width": 32}

    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of every state: 32 for outcomes.")
    visit_dropout: float = VisitSettings.with_default("visit_dropout", 0.4)
    averaging: float = VisitSettings.with_default("averaging", 1.0)

    def search(self) -> Space:
        return super().search() | {"layers": (1, 2, 3)}

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.rolled_up(code)


class TransformerModel(VisitModel):
    SETTINGS, NETWORK = TransformerSettings, Transformer
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"labels": "outcomes"}
    scores_each_visit = True

    def cost_of(self, n_inputs: Ints) -> Floats:
        return n_inputs * (1 + n_inputs / PAIRS_A_TOKEN)


MODEL = TransformerModel
