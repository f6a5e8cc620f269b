"""Luong's attention as a texts model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from heedful.models.luong import Luong, LuongShape
from heedful.tasks.texts.settings import TranslatorSettings
from heedful.tasks.texts.translator import PAPERS, Translator


class LuongSettings(LuongShape, TranslatorSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "cell": "lstm"}


class LuongModel(Translator):
    SETTINGS, ENCODER = LuongSettings, Luong


MODEL = LuongModel
