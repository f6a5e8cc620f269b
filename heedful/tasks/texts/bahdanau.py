"""Bahdanau's attention as a texts model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from heedful.models.bahdanau import Bahdanau, BahdanauShape
from heedful.tasks.texts.settings import TranslatorSettings
from heedful.tasks.texts.translator import PAPERS, Translator


class BahdanauSettings(BahdanauShape, TranslatorSettings):
    PAPER: ClassVar[Mapping[str, Any]] = PAPERS


class BahdanauModel(Translator):
    SETTINGS, ENCODER = BahdanauSettings, Bahdanau


MODEL = BahdanauModel
