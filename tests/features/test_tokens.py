from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.features.tokens import Tokens, joined, subwords_of, tokens_of


@pytest.mark.parametrize(
    "text",
    [
        'He said: "It\'s 3.5% (or more)!" - really?',
        "Bonjour ! Ça va… très bien, l’été",
        "A dog runs .",
        "患者有 2 型糖尿病。OK 了",
        "T-shirt 👩‍⚕️, XL\nSecond line",
        "नमस्ते दुनिया।",
    ],
)
def test_a_text_is_written_again_as_it_was(text):
    tokens, spans = tokens_of(text)
    assert joined(tokens) == text
    assert [text[slice(*span)] for span in spans] == [token.strip() or token for token in tokens]


@given(st.text("aZ9 \n\t.,'é\u0301病😀\u00a0", max_size=12))
def test_only_spacing_is_lost(text):
    assert normalize("NFD", joined(tokens_of(text)[0])).split() == normalize("NFD", text).split()


def test_a_number_is_one_word():
    assert tokens_of("2.5mg, 10.0.0.1. 3, 4")[0] == ["2.5mg", ", ", "10.0.0.1", ". ", "3", ", ", "4"]


def test_other_spaces_line_ends_and_accents_give_the_same_tokens():
    assert tokens_of(" caf\u0065\u0301 \u00a0au\r\nlait ")[0] == tokens_of("café au\nlait")[0]


def test_a_piece_is_common_by_groups_and_not_by_words_or_texts():
    texts = ["Kowalski Kowalska Kowalscy Kowalskiego Kowalskim pain"] * 6 + ["pains"] * 9
    tokens, groups = Tokens.of(texts), np.append([0] * 6, 1 + np.arange(9))
    assert set(tokens.common(map(subwords_of, tokens.spellings), np.arange(15), groups, 99)) == {
        "<pai",
        "pain",
        "ains",
        "ins>",
    }
