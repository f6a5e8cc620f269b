"""The settings that every diagnoses model has."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from heedful.explain.messages import MAX_HISTORY
from heedful.features.limits import MAX_WINDOW
from heedful.tables.columns import squeezed
from heedful.tables.epochs import DAY
from heedful.tasks.diagnoses.codebook import Codebook, LabelKind
from heedful.tasks.diagnoses.spelling import CodeLetters
from heedful.tasks.settings import Names, Settings, listed, split_among

OWN_COLUMNS = ("patient_id", "time", "code", "visit_id", "system")
KINDS = ("number", "category")
OUTCOME_LABELS = ("outcomes", "readmission", "onset", "mortality", "long_stay")
STAY_LABELS = ("readmission", "mortality", "long_stay")
DEFAULT_DAYS = {"readmission": 30, "onset": 365}
MAX_HORIZONS, MAX_MEASUREMENTS = 20, 2_000

AFTER_ADMISSION = r"admission(?:\+(\d{1,5}(?:\.\d+)?)([mhd]))?"
SECONDS = {"m": 60, "h": 3_600, "d": DAY}

Days = Annotated[int, Field(ge=1, le=36_500)]


def one_or_ascending(given: Any) -> Any:
    if not isinstance(given, str | list | tuple):
        return given
    days = sorted(set(listed(given)), key=lambda text: (len(text), text))
    return days[0] if len(days) == 1 else days


class OutcomeRule(NamedTuple):
    """`readmitted=<30` asks for the value <30, and `days>=7` compares."""

    column: str
    operator: str = ""
    operand: str = ""

    @classmethod
    def of(cls, text: str) -> "OutcomeRule":
        parts = re.fullmatch(r"(.*?)(?<![<>])(=)(.*)", text) or re.fullmatch(r"(.*?)([<>]=?)(.*)", text)
        return cls(*(part.strip() for part in parts.groups())) if parts else cls(text.strip())

    @property
    def compares(self) -> bool:
        return self.operator[:1] in ("<", ">")

    @property
    def label(self) -> str:
        return "".join(self) if self.compares else self.column


class DiagnosisSettings(Settings):
    READING: ClassVar[tuple[str, ...]] = (*Settings.READING, "system", "systems")
    REPORTING: ClassVar[tuple[str, ...]] = (*Settings.REPORTING, "subgroups")
    # An outcome is learnt in a few epochs, and a little worse in long steps.
    FOR_OUTCOMES: ClassVar[Mapping[str, Any]] = {"batch_size": 128, "learning_rate": 0.002}
    FORMER: ClassVar[Mapping[str, Any]] = {
        "gaps": False,
        "procedures_and_drugs": False,
        "uncoded_visits": False,
        "code_letters": "subcode",
        "measurements": (),
        "refit": False,
    }

    batch_size: int = Field(512, ge=1, description="Examples in a step: 128 for outcomes, and fewer on small data.")
    learning_rate: float = Field(0.004, gt=0, description="AdamW's step size: 0.002 for outcomes.")
    labels: LabelKind | None = Field(None, description="What is predicted. Default: `ccs` for ICD, otherwise `code`.")
    onset: Names = Field((), description="Predict the first diagnosis in these groups or codes, such as CCS:108.")
    outcome: str | None = Field(
        None, description="Predict a column of `visits`: COLUMN, COLUMN=VALUE for one value, or as in COLUMN>7."
    )
    classes: Names = Field((), description="The values of an `outcome` that has several. Default: from the data.")
    horizon_days: Annotated[
        Days | Annotated[tuple[Days, ...], Field(max_length=MAX_HORIZONS)] | None, BeforeValidator(one_or_ascending)
    ] = Field(
        None,
        description="How far ahead, such as 30 or 30,90. Default: the next visit, 30 for readmission, 365 for onset.",
    )
    predict_at: str | None = Field(
        None, description="`discharge`, or as in admission+24h, which is the default for mortality and long_stay."
    )
    long_stay_days: Days = Field(7, description="A stay is long if it has more nights than this.")
    refit: bool = Field(True, description="After measuring, train again with the held-out patients too.")
    visits: bool = Field(True, description="Use the `visits` table. Default: if there is one.")
    measurements: Names = Field(
        ("*",), description="The names to use from `measurements`: NAME, * for any part of one, -NAME, or `none`."
    )
    max_measurements: int = Field(
        200, ge=1, le=MAX_MEASUREMENTS, description="How many measurement names are used, starting with the commonest."
    )
    values_window: int = Field(200, ge=1, le=MAX_HISTORY, description="How many of each name's newest values are used.")
    other_units: Literal["refuse", "ignore"] | None = Field(
        None,
        description="What to do with values whose unit cannot be converted. Default: `refuse`; for a format, `ignore`.",
    )
    split: Annotated[str, split_among("patient", "time")] = Field(
        "patient", description="`time` tests on the latest period, and `column:NAME` takes the parts from `visits`."
    )
    subgroups: Names = Field((), description="Attributes that define further subgroups in the report.")
    attributes: Names = Field(
        (), description="Columns of `visits` to use as inputs: NAME, NAME:number, NAME:category, * for all, -NAME."
    )
    uncoded_visits: bool = Field(True, description="A visit with attributes counts even if it has no usable code.")
    trusted: Names = Field((), description="Inputs to use even though they seem to leak the answer.")
    gaps: bool = Field(True, description="Use the days since the previous visit, where times are dates.")
    procedures_and_drugs: bool = Field(
        True, description="Read procedures and drugs from a format, and treat their code systems as inputs only."
    )
    input_systems: Names = Field((), description="Further code systems that are inputs and never predicted.")
    omop_codes: Literal["standard", "source"] = Field("standard", description="Which codes --format omop reads.")
    system: str | None = Field(None, description="The code system of rows that name none.")
    systems: Names = Field((), description="What your names for systems mean, as in DX10:icd10, or NAME:own.")
    code_letters: CodeLetters | None = Field(
        None, description="What a letter after an ICD-10 code is. `certainty` is Germany's. Default: from the data."
    )
    extend_periods: bool = Field(
        True, description="If follow-up periods end at each patient's last visit, extend them to the end of the data."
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
        if [name.lower() for name in listed(given.get("measurements"))] == ["none"]:
            given = given | {"measurements": ()}
        if given.get("labels") == "long_stay" or (given.get("labels") == "mortality" and not given.get("horizon_days")):
            given = given | {"predict_at": given.get("predict_at") or "admission+24h"}
        return {**cls.FOR_OUTCOMES, **given} if given.get("labels") in OUTCOME_LABELS else given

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
        if not self.visits and (self.attributes or self.outcome or not self.measurements):
            raise ValueError("attributes and outcome are columns of `visits`, and without it `measurements` are needed")
        if self.excluded_attributes and not self.takes_all_columns:
            raise ValueError("-NAME leaves a column out of *, so give attributes=*,-NAME")
        if not all(":" in entry for entry in self.systems):
            raise ValueError("systems takes pairs such as DX10:icd10, or NAME:own for a vocabulary of your own")
        return self

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.predict_at not in (None, "discharge") and not re.fullmatch(AFTER_ADMISSION, str(self.predict_at)):
            raise ValueError("predict_at takes discharge, admission, or a time such as admission+24h or admission+2d")
        if self.after_admission is None and self.labels in ("mortality", "long_stay") and not self.horizons:
            raise ValueError(f"At the discharge, {self.labels} is known already. Give predict_at=admission+24h")
        if self.labels == "long_stay" and (self.horizons or (self.after_admission or 0) >= self.long_stay_days * DAY):
            raise ValueError("long_stay takes no horizon_days, and must be predicted before long_stay_days have passed")
        if len(self.horizons) > 1 and self.labels not in ("readmission", "onset", "mortality"):
            raise ValueError("Several horizon_days are for readmission, onset and mortality")
        if (
            self.outcome_rule
            and self.outcome_rule.compares
            and not re.fullmatch(r"-?\d*\.?\d+", self.outcome_rule.operand)
        ):
            raise ValueError(
                "A comparison needs a number, as in outcome=days>7. For a value, write outcome=COLUMN=VALUE"
            )
        return self

    @property
    def horizons(self) -> tuple[int, ...]:
        days = self.horizon_days or DEFAULT_DAYS.get(str(self.labels), ())
        return days if isinstance(days, tuple) else (days,)

    @property
    def after_admission(self) -> float | None:
        """In seconds, for predictions during a stay."""
        match = re.fullmatch(AFTER_ADMISSION, self.predict_at or "")
        return float(match[1] or 0) * SECONDS[match[2] or "h"] if match else None

    @property
    def needs_stays(self) -> bool:
        return self.labels in STAY_LABELS or self.after_admission is not None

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
    def outcome_rule(self) -> OutcomeRule | None:
        return OutcomeRule.of(self.outcome) if self.outcome else None

    @property
    def outcome_column(self) -> str | None:
        return self.outcome_rule.column if self.outcome_rule else None

    @property
    def predicts_outcomes(self) -> bool:
        return self.labels in OUTCOME_LABELS

    @property
    def looks_ahead(self) -> bool:
        """Whether answers are cut from the days that follow, and so depend on follow-up."""
        return bool(self.horizons) and self.labels != "outcomes"

    def for_scoring(self) -> Self:
        return self.model_copy(update={"labels": None, "outcome": None, "horizon_days": None, "split": "patient"})

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        shares = {attribute["name"]: attribute["missing_share"] for attribute in facts.get("attributes", [])}
        return shares | {"code": facts.get("unusable_codes", 0), "measurements": facts.get("unmeasured", 0)}

    @abstractmethod
    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        """The nodes whose embeddings stand for a code, starting with the code."""
