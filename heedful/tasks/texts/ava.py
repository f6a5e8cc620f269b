"""Attention via attention as a texts model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch

from heedful.explain.nodes import Node, node
from heedful.features.tokens import Tokens, characters_of
from heedful.models.ava import Ava, AvaShape, SourceCharacters
from heedful.models.recurrent import BothWays
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.ranking import leading
from heedful.tasks.texts.settings import TranslatorSettings
from heedful.tasks.texts.task import SourceCases
from heedful.tasks.texts.translator import PAPERS, Translator

CHARACTERS_A_TOKEN, CHARACTERS_A_TEXT = 12, 200


class AvaSettings(AvaShape, TranslatorSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "reads": "spelling", "nested": False}


class AvaModel(Translator):
    SETTINGS, ENCODER = AvaSettings, Ava
    parts_of = staticmethod(characters_of)

    def rows_of(self, spelling: str) -> list[int]:
        """A rare character keeps its place."""
        return self.parts.rows(characters_of(spelling)).tolist()

    def tensors(self, pieces: Tokens, kept: Ragged) -> SourceCharacters:
        words = super().tensors(pieces, kept)
        offsets, rows = words.offsets.numpy(), words.words.numpy()
        characters = Ragged.from_ranges(offsets[rows], offsets[rows + 1])
        grids = (Ragged(own, characters.offsets[kept.offsets]).grid() for own in (characters.values, characters.owners))
        return SourceCharacters(words, BothWays.of(offsets), *map(torch.from_numpy, grids))

    def nodes(self, batch: SourceCases, kept: Ints, weights: Floats, inner: Floats, is_whole: bool) -> list[Node]:
        """Characters have attention, which they share among the whole source. Their word has the effect."""
        words, tokens = super().nodes(batch, kept, weights, inner, is_whole), batch.pieces
        by_place = dict(zip(self.listed(weights[: len(kept)], is_whole).tolist(), words, strict=True))
        offsets = offsets_of([len(characters_of(own)) for own in tokens.spellings.array[tokens.rows.values[kept]]])
        characters = leading(inner[: offsets[-1]], CHARACTERS_A_TEXT if is_whole else CHARACTERS_A_TOKEN)
        for character, place in zip(
            characters.tolist(), np.searchsorted(offsets, characters, "right") - 1, strict=True
        ):
            if word := by_place.get(place):
                own = character - int(offsets[place])
                start = min(word["span"][0] + own, word["span"][1] - 1)
                part = node(
                    "character", name=word["name"][own], attention=float(inner[character]), span=[start, start + 1]
                )
                word.setdefault("parts", []).append(part)
        return words


MODEL = AvaModel
