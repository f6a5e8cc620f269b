"""Dipole as a diagnoses model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field, model_validator

from heedful.models.dipole import Dipole, DipoleShape
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.visit_model import PAPERS, VisitModel, VisitSettings
from heedful.tasks.settings import Space


class DipoleSettings(DipoleShape, VisitSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "roll_up": False, "attend_to_latest": False, "pooling": "states"}
    FORMER: ClassVar[Mapping[str, Any]] = {**VisitSettings.FORMER, "pooling": "states"}

    width: int = VisitSettings.with_default("width", 64)  # each direction's
    visit_dropout: float = VisitSettings.with_default("visit_dropout", 0.4)
    averaging: float = VisitSettings.with_default("averaging", 1.0)
    roll_up: bool = Field(True, description="Count an ICD code's category and CCS group as inputs too.")

    @model_validator(mode="before")
    @classmethod
    def _imply_pooling(cls, given: dict[str, Any]) -> dict[str, Any]:
        return ({"pooling": "states"} if "attend_to_latest" in given else {}) | given

    def search(self) -> Space:
        return super().search() | {"attention": ("concat", "general", "location")}

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.rolled_up(code) if self.roll_up else [code]


class DipoleModel(VisitModel):
    SETTINGS, NETWORK = DipoleSettings, Dipole

    @property
    def scores_each_visit(self) -> bool:
        return self.settings.pooling == "visits"


MODEL = DipoleModel
