"""The settings that every documents model has."""

from typing import ClassVar, Literal

from pydantic import Field

from heedful.tasks.sentences.settings import TextSettings


class DocumentSettings(TextSettings):
    READS_FIELDS: ClassVar[bool] = False  # `category` and `time`

    system: Literal["icd9", "icd10", "none"] | None = Field(
        None, description="The code system that names the labels. Default: ICD, if they are spelt like nothing else."
    )
    rank: int = Field(256, ge=1, le=4_096, description="With more labels than this, the linear term is factorised.")

    @property
    def needs_time(self) -> bool:
        return self.READS_FIELDS or super().needs_time
