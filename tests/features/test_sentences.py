import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from heedful.features.corpus import Corpus
from heedful.features.ridge import fit_ridge
from heedful.features.text import fold, words_of


@pytest.mark.parametrize(
    "sentences",
    [
        ["Pt. c/o s.o.b. and cough.", "Seen by Dr. Lee at 3 p.m.", "Temp. 38.5, BP 120/80."],
        ["pt stable.", "no fever.", "took 5 mg. daily, e.g. at night!", "why?"],
        ["Grew E. coli (see Fig. 2).", '"It worked."', "Smith et al. agree."],
        ["患者发热三天。", "无咳嗽！", "建议休息"],
    ],
)
def test_sentences_are_found_among_abbreviations(sentences):
    text = ("" if "。" in sentences[0] else " ").join(sentences)
    assert [text[start:end] for start, end in Corpus.of([text]).sentence_spans] == sentences


def test_headings_and_list_items_are_sentences_and_rules_are_not():
    text = "PLAN:\r\n-----\r\n 1. Aspirin 81 mg\n2. Recheck in 2 wks. Call if worse\n\n"
    found = [text[start:end] for start, end in Corpus.of([text]).sentence_spans]
    assert found == ["PLAN:", "1. Aspirin 81 mg", "2. Recheck in 2 wks.", "Call if worse"]


def test_a_run_without_a_full_stop_is_cut():
    assert Corpus.of(["word " * 300]).sentences.lengths.tolist() == [128, 128, 44]


@settings(deadline=None, max_examples=150)
@given(st.text(st.sampled_from("ab .?\n\r'n t1é。发😀İß") | st.characters(codec="utf-8")))
def test_every_word_is_in_one_sentence_at_its_place_in_the_text(text):
    corpus = Corpus.of([text])
    words = [corpus.spellings[row] for row in corpus.sentences.values]
    assert words == words_of(text) == [fold(text[start:end]) for start, end in corpus.word_spans]
    starts, ends = corpus.sentence_spans[corpus.sentences.owners].T
    assert (starts <= corpus.word_spans[:, 0]).all() and (corpus.word_spans[:, 1] <= ends).all()
    assert (np.diff(corpus.sentence_spans.ravel()) >= 0).all()


def test_the_ridge_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    features = sparse.random_array((80, 200), density=0.1, rng=rng, dtype=np.float32).tocsr()
    targets = np.c_[rng.normal(size=(80, 2)), np.ones(80)]
    expected = Ridge(2.0).fit(features.toarray(), targets).coef_.T
    assert fit_ridge(features, targets, 2.0) == pytest.approx(expected, abs=0.01)
