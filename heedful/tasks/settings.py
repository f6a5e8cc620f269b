"""The settings that every model has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from heedful.errors import UserError, unknown_name
from heedful.tables.table import TableSpec
from heedful.tables.times import DateOrder

MOSTLY_MISSING = 0.5


class Range(NamedTuple):
    low: float
    high: float
    log: bool = False


Space = dict[str, Range | tuple[Any, ...]]


def listed(given: Any) -> Any:
    names = str(given).split(",") if isinstance(given, str | int | float) else given or ()
    return tuple(filter(None, (str(name).strip() for name in names)))


def split_among(*ways: str) -> AfterValidator:
    def checked(given: str) -> str:
        if given not in ways and not (given.startswith("column:") and given.removeprefix("column:").strip()):
            raise ValueError(f"Give {', '.join(ways)} or column:NAME")
        return given

    return AfterValidator(checked)


def with_default(settings: type[BaseModel], name: str, default: float | str) -> Any:
    """One of these settings, with its limits and meaning, for a model that wants another default."""
    field = settings.model_fields[name]
    limits = {key: value for limit in field.metadata for key, value in asdict(limit).items()}
    return Field(default, description=field.description, **limits)


def spelt(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, tuple):
        return ",".join(value)
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    PAPER: ClassVar[Mapping[str, Any]] = {}
    READING: ClassVar[tuple[str, ...]] = ("dates", "allow_missing")  # these describe a file, not a model
    REPORTING: ClassVar[tuple[str, ...]] = ("intended_use",)  # and these a report
    FORMER: ClassVar[Mapping[str, Any]] = {}  # what a bundle from before a setting existed did

    preset: Literal["default", "paper"] = Field("default", description="`paper` undoes our departures from the paper.")
    dates: DateOrder | None = Field(None, description="How to read dates like 03/04/2020, or times that are numbers.")
    allow_missing: Names = Field(
        (), description="Inputs that may be missing or unusable without stopping `score` or `evaluate`."
    )
    not_in_reasons: Names = Field((), description="Inputs that no reason may mention. The model still uses them.")
    intended_use: str = Field(
        "", max_length=5_000, description="Your description of the model's purpose and limits, for the report."
    )
    validation_share: float = Field(
        0.1, gt=0, lt=1, description="Share of the data in the validation set, which decides when training stops."
    )
    test_share: float = Field(
        0.15, gt=0, lt=1, description="Share of the data in the test set, which the metrics come from."
    )
    epochs: int = Field(40, ge=1, description="The largest number of passes over the training set.")
    patience: int = Field(3, ge=1, description="Stop after this many epochs without a better validation loss.")
    batch_size: int = Field(128, ge=1, description="Examples in a batch. A small data set gets smaller batches.")
    learning_rate: float = Field(0.002, gt=0, description="AdamW's step size.")
    warm_up: float = Field(0, ge=0, description="Epochs over which the learning rate rises from nearly 0.")
    weight_decay: float = Field(0.01, ge=0, le=1, description="The rate at which weights shrink in an epoch.")
    averaging: float = Field(
        0.5, ge=0, description="Epochs that the moving average of the weights spans. 0 turns it off."
    )
    precision: Literal["auto", "fp32", "bf16", "fp16"] = Field(
        "auto", description="The number format in training. `auto` is half precision on a GPU, and full on a CPU."
    )
    threads: int | None = Field(None, ge=1, le=1024, description="CPU threads. Default: half the cores, and at most 4.")

    @model_validator(mode="after")
    def _leave_a_training_part(self) -> Self:
        if self.validation_share + self.test_share > 0.9:
            raise ValueError("validation_share and test_share together may be at most 0.9")
        return self

    @property
    def split_column(self) -> str | None:
        """From `split=column:NAME`, where a task has that setting."""
        return getattr(self, "split", "").partition("column:")[2].strip() or None

    def with_split_column(self, spec: TableSpec) -> TableSpec:
        return replace(spec, optional_extra=(*spec.optional_extra, *filter(None, [self.split_column])))

    def for_scoring(self) -> Self:
        """Without whatever would have answers read from the data."""
        return self

    def after_training(self, facts: Mapping[str, Any]) -> Self:
        """For reading other data, with what the bundle's `facts` say of the training data."""
        seldom_there = [name for name, share in self.unusable_in_training(facts).items() if share > MOSTLY_MISSING]
        dates = self.dates or ("numbers" if facts.get("times_are_dates") is False else None)
        return self.model_copy(update={"dates": dates, "allow_missing": (*self.allow_missing, *seldom_there)})

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        """The share of each input that a scorer tallies, where it was above 0."""
        return {}

    def search(self) -> Space:
        """What `heedful tune` tries. None of it may change the examples, or what the validation loss means."""
        return {
            "learning_rate": Range(self.learning_rate / 5, self.learning_rate * 5, log=True),
            "weight_decay": Range(0.001, 1, log=True),
        }

    @classmethod
    def with_default(cls, name: str, default: float | str) -> Any:
        return with_default(cls, name, default)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        for key in given.keys() - cls.model_fields.keys():
            raise unknown_name("setting", str(key), cls.model_fields)
        try:
            return cls.model_validate({**(cls.PAPER if given.get("preset") == "paper" else {}), **given})
        except ValidationError as error:
            problem = error.errors()[0]
            subject = f"The setting {problem['loc'][0]}={problem['input']} is" if problem["loc"] else "The settings are"
            raise UserError(f"{subject} not valid. {problem['msg'].removeprefix('Value error, ')}.") from None

    @classmethod
    def described(cls) -> list[tuple[str, str, str]]:
        """Each setting's name, default and meaning."""
        rows = []
        for name, field in sorted(cls.model_fields.items()):
            members = get_args(field.annotation)
            choices = [
                choice for member in members for choice in get_args(member) or [member] if isinstance(choice, str)
            ]
            meaning = f"{field.description} One of: {', '.join(choices)}." if choices else f"{field.description}"
            rows.append((name, spelt(field.default), meaning))
        return rows
