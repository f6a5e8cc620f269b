"""The settings that every diagnoses model has."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from heedful.features.limits import MAX_WINDOW
from heedful.tables.columns import squeezed
from heedful.tasks.diagnoses.codebook import Codebook, LabelKind
from heedful.tasks.diagnoses.spelling import CodeLetters
from heedful.tasks.settings import Names, Settings, split_among

OWN_COLUMNS = ("patient_id", "time", "code", "visit_id", "system")
KINDS = ("number", "category")
OUTCOME_LABELS = ("outcomes", "readmission", "onset")
# An outcome is learnt in two or three epochs, and a little worse in long steps.
OUTCOME_STEPS = {"batch_size": 128, "learning_rate": 0.002}


class DiagnosisSettings(Settings):
    READING: ClassVar[tuple[str, ...]] = (*Settings.READING, "system", "systems")
    REPORTING: ClassVar[tuple[str, ...]] = (*Settings.REPORTING, "subgroups")
    FORMER: ClassVar[Mapping[str, Any]] = {
        "gaps": False,
        "procedures_and_drugs": False,
        "uncoded_visits": False,
        "code_letters": "subcode",
    }

    batch_size: int = Field(512, ge=1, description="Examples in a step: 128 for outcomes, and fewer on small data.")
    learning_rate: float = Field(0.004, gt=0, description="AdamW's step size: 0.002 for outcomes.")
    labels: LabelKind | None = Field(None, description="What is predicted. Default: `ccs` for ICD, otherwise `code`.")
    onset: Names = Field((), description="Predict the first diagnosis in these groups or codes, such as CCS:108.")
    outcome: str | None = Field(
        None, description="Predict a column of `visits`: COLUMN, or COLUMN=VALUE for one value."
    )
    horizon_days: int | None = Field(
        None, ge=1, le=36_500, description="How far ahead. Default: the next visit, 30 for readmission, 365 for onset."
    )
    split: Annotated[str, split_among("patient", "time")] = Field(
        "patient", description="`time` tests on the latest period, and `column:NAME` takes the parts from `visits`."
    )
    subgroups: Names = Field((), description="Attributes by which the report also gives its figures.")
    attributes: Names = Field(
        (), description="Columns of `visits` to use as inputs: NAME, NAME:number, NAME:category, * for all, -NAME."
    )
    uncoded_visits: bool = Field(True, description="A visit with attributes counts even if it has no usable code.")
    trusted: Names = Field((), description="Attributes to use even though they seem to give the answer away.")
    gaps: bool = Field(True, description="Use the days since the previous visit, where times are dates.")
    procedures_and_drugs: bool = Field(
        True, description="Read a format's, and know such systems by name, as inputs only."
    )
    input_systems: Names = Field((), description="Further code systems that are inputs and never predicted.")
    omop_codes: Literal["standard", "source"] = Field("standard", description="Which codes --format omop reads.")
    system: str | None = Field(None, description="The code system of rows that name none.")
    systems: Names = Field((), description="What your names for systems mean, as in DX10:icd10, or NAME:own.")
    code_letters: CodeLetters | None = Field(
        None, description="What a letter after an ICD-10 code is. `certainty` is Germany's. Default: from the data."
    )
    extend_periods: bool = Field(
        True, description="Follow-up that merely ends at each patient's last visit runs on until the data ends."
    )
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest visits are used.")
    min_count: int = Field(2, ge=1, description="A code in fewer visits than this is known only by its ancestors.")

    @model_validator(mode="before")
    @classmethod
    def _imply_labels(cls, given: dict[str, Any]) -> dict[str, Any]:
        if str(given.get("split")) in ("visit", "visits", "row", "rows", "random"):
            raise ValueError(
                f"split={given['split']} would give answers away, since a patient's later visits would train the model "
                "that predicts their earlier ones. Use patient or time"
            )
        for setting, labels in (("onset", "onset"), ("outcome", "outcomes")):
            if given.get(setting):
                if given.get("labels") not in (None, labels):
                    raise ValueError(f"{setting} needs labels={labels}")
                given = given | {"labels": labels}
        return OUTCOME_STEPS | given if given.get("labels") in OUTCOME_LABELS else given

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.labels == "onset" and not self.onset:
            raise ValueError("labels=onset needs a group, such as onset=CCS:108")
        keys = [squeezed(name) for name in self.attribute_kinds]
        if self.outcome_column and squeezed(self.outcome_column) in keys:
            raise ValueError(f"The attribute '{self.outcome_column}' is the outcome, and would give the answer away")
        if self.split_column and squeezed(self.split_column) in (
            *keys,
            *map(squeezed, (*OWN_COLUMNS, self.outcome_column)),
        ):
            raise ValueError(f"The column '{self.split_column}' cannot give the split and have another meaning too")
        for name in (*self.attribute_kinds, self.outcome_column):
            if squeezed(name) in map(squeezed, OWN_COLUMNS):
                raise ValueError(f"'{name}' already has a meaning in `visits`, so it cannot be an attribute or outcome")
        if len(set(keys)) < len(self.named_attributes):
            raise ValueError("An attribute is named twice")
        if self.excluded_attributes and not self.takes_all_columns:
            raise ValueError("-NAME leaves a column out of *, so give attributes=*,-NAME")
        if not all(":" in entry for entry in self.systems):
            raise ValueError("systems takes pairs such as DX10:icd10, or NAME:own for a vocabulary of your own")
        return self

    @property
    def system_names(self) -> dict[str, str]:
        return {theirs.strip().upper(): ours for theirs, _, ours in (entry.rpartition(":") for entry in self.systems)}

    @property
    def takes_all_columns(self) -> bool:
        return "*" in self.attributes

    @property
    def excluded_attributes(self) -> list[str]:
        return [text[1:] for text in self.attributes if text.startswith("-") and not text.endswith(KINDS)]

    @property
    def named_attributes(self) -> list[str]:
        return [text for text in self.attributes if text not in ("*", *(f"-{n}" for n in self.excluded_attributes))]

    @property
    def attribute_kinds(self) -> dict[str, str | None]:
        parts = (text.rpartition(":") for text in self.named_attributes)
        return dict(
            (name.strip(), kind) if kind in KINDS and name else (name + colon + kind, None)
            for name, colon, kind in parts
        )

    @property
    def outcome_column(self) -> str | None:
        return self.outcome and self.outcome.partition("=")[0].strip()

    @property
    def predicts_outcomes(self) -> bool:
        return self.labels in OUTCOME_LABELS

    @property
    def looks_ahead(self) -> bool:
        """Whether answers are cut from the days that follow, and so depend on follow-up."""
        return self.labels in ("readmission", "onset") or (self.horizon_days is not None and self.labels != "outcomes")

    def for_scoring(self) -> Self:
        return self.model_copy(update={"labels": None, "outcome": None, "horizon_days": None})

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        shares = {attribute["name"]: attribute["missing_share"] for attribute in facts.get("attributes", [])}
        return shares | {"code": facts.get("unusable_codes", 0)}

    @abstractmethod
    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        """The nodes whose embeddings stand for a code, starting with the code."""
