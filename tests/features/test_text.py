import gzip

import numpy as np
import pytest

from heedful.errors import UserError
from heedful.features.text import spans_of, words_of
from heedful.features.word_vectors import read_word_vectors


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't BUY it, 5/5!", ["do", "n't", "buy", "it", "5", "5"]),
        ("Straße cafe\u0301 ＡＢ", ["strasse", "café", "ab"]),
        ("Привет, мир", ["привет", "мир"]),
        ("東京でiPhone発売", ["東", "京", "で", "iphone", "発", "売"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مرحبا بالعالم 👍", ["مرحبا", "بالعالم", "👍"]),
    ],
)
def test_words_and_their_spans_in_any_script(text, words):
    assert words_of(text) == words
    assert [words_of(text[start:end])[0] for start, end in spans_of(text)] == words


GLOVE = "Good 1 0 0\nfine 0.9 0.1 0\nbad -1 0 1\nnew york 5 5 5\n, 0 1 0\ngood 9 9 9\n"


@pytest.mark.parametrize(
    ("name", "content"), [("v.txt", GLOVE.encode()), ("v.vec.gz", gzip.compress(f"6 3\n{GLOVE}".encode(), mtime=0))]
)
def test_glove_and_word2vec_files_keep_their_geometry(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    words, (good, fine, bad), _ = read_word_vectors(str(tmp_path / name), {"good", "absent"}, width=4)
    assert words.ids == ["good", "fine", "bad"]
    assert np.linalg.norm(good - bad) / np.linalg.norm(good - fine) == pytest.approx((5 / 0.02) ** 0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("content", "message"), [("good 1 2\nbad 1 x\n", "line 2 is not"), ("other 1 2\n", "none of the words")]
)
def test_bad_vector_files(tmp_path, content, message):
    (tmp_path / "v.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        read_word_vectors(str(tmp_path / "v.txt"), {"good"}, 2)


def test_a_token_table_gives_a_word_the_mean_of_its_pieces(tmp_path):
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "play", "##er", "er"]
    transformers.BertTokenizer(vocab={piece: row for row, piece in enumerate(pieces)}).save_pretrained(tmp_path)
    config = transformers.BertConfig(vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    model = transformers.BertModel(config)
    model.get_input_embeddings().weight.data[7] = model.get_input_embeddings().weight.data[6]
    model.save_pretrained(tmp_path)
    words, (er, play, player), _ = read_word_vectors(str(tmp_path), {"player", "unheard"}, width=2)
    assert words.ids == ["er", "play", "player"]
    assert player == pytest.approx((play + er) / 2, abs=1e-4)
