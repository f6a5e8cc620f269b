"""The settings that every generator has."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from heedful.tasks.sentences.settings import ByGroup, GroupSettings
from heedful.tasks.settings import Names, Range, Settings, Space
from heedful.tasks.texts.request import MAX_WRITTEN


class GeneratorSettings(GroupSettings):
    split: ByGroup = "group"
    beam: int = Field(4, ge=1, le=MAX_WRITTEN, description="The width of the beam search.")
    length_penalty: float = Field(
        1.0, ge=0, le=2, description="Beam search divides a score by the length to this power. More gives longer texts."
    )
    vocabulary: int = Field(
        10_000,
        ge=1,
        le=100_000,
        description="The largest number of words that the model can write, or embed as whole words.",
    )
    batch_size: int = Settings.with_default("batch_size", 64)
    learning_rate: float = Settings.with_default("learning_rate", 0.003)
    weight_decay: float = Settings.with_default("weight_decay", 0.05)
    averaging: float = Settings.with_default("averaging", 1.0)

    def search(self) -> Space:
        return super().search() | {"width": (64, 128, 192, 256), "dropout": Range(0, 0.6), "cell": ("gru", "lstm")}


class TranslatorSettings(GeneratorSettings):
    READING: ClassVar[tuple[str, ...]] = (*GeneratorSettings.READING, "languages")

    languages: Names = Field((), description="For `--format parallel`: the source's suffix and the target's, as de,en.")
    refit: bool = GroupSettings.with_default("refit", False)
    validation_share: float = Settings.with_default("validation_share", 0.04)
    test_share: float = Settings.with_default("test_share", 0.06)
    epochs: int = Settings.with_default("epochs", 15)
    learning_rate: float = Settings.with_default("learning_rate", 0.002)
    patience: int = Settings.with_default("patience", 2)

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        return {"source": facts["unknown_words"]}


class SeriesSettings(GeneratorSettings):
    window: int = Field(
        64, ge=1, le=256, description="A channel with more values is read in at most this many windows."
    )
