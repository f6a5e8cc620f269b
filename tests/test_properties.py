"""What must hold for any codes, histories and splits. The examples are the same on every run."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from heedful.explain.scorer import top_k
from heedful.features.icd import ICD_SYSTEMS, built_in_catalogue, split_node
from heedful.features.splits import Part, split_by_time, split_people
from heedful.features.systems import INPUT_SYSTEMS, input_id
from heedful.features.text import any_words, spans_of, words_of
from heedful.features.vocabulary import Vocabulary
from heedful.ranking import best_first
from tests.helpers import created, examples_in
from tests.tasks.diagnoses.test_hospital_formats import read

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
CATALOGUE = built_in_catalogue()
LISTED = CATALOGUE.table["id"][lambda ids: ids.str.startswith("ICD") & ~ids.str.contains("-")].tolist()
DAY = pd.Timedelta(days=1)
rows = st.lists(
    st.tuples(st.sampled_from(["7", "007", "NA"]), st.integers(0, 12), st.sampled_from("abcd")), min_size=1, max_size=25
)


def visits_of(events):
    return pd.DataFrame(
        [(p, pd.Timestamp("2020-01-01") + day * DAY, c) for p, day, c in events], columns=["patient_id", "time", "code"]
    )


@settings(seeded, max_examples=500)
@given(
    st.integers(0, len(LISTED) - 1), st.sampled_from([".", ",", ""]), st.booleans(), st.sampled_from(["", " ", "\t"])
)
def test_every_spelling_of_a_listed_code_is_that_code(row, dot, lower, padding):
    node = LISTED[row]
    text = node.partition(":")[2].replace(".", dot)
    assert CATALOGUE.read(padding + (text.lower() if lower else text) + padding, split_node(node)[0]) == node


@settings(seeded, max_examples=500)
@given(st.text("0123456789.,-EVIev ", max_size=8) | st.text(max_size=5))
def test_reading_a_code_again_changes_nothing(text):
    for system in ICD_SYSTEMS.values():
        if node := CATALOGUE.read(text, system):
            assert (CATALOGUE.read(node.partition(":")[2], system), bool(CATALOGUE.name(node))) == (node, True)
    for name in INPUT_SYSTEMS:
        assert input_id(name, input_id(name, text).partition(":")[2]) == input_id(name, text)


@seeded
@given(rows, st.none() | st.integers(1, 5), st.randoms(use_true_random=False))
def test_examples_are_what_a_plain_loop_over_the_rows_gives(events, horizon, random):
    def codes(patient, first, last):
        return sorted({code for p, day, code in events if p == patient and first <= day <= last})

    expected, end = [], max(day for _, day, _ in events)
    for patient, day in sorted({event[:2] for event in events}):
        until = day if horizon else day - 1
        history = list(filter(None, (codes(patient, earlier, earlier) for earlier in range(until + 1))))
        if history and day + (horizon or 0) <= end:
            expected.append((patient, history, codes(patient, until + 1, until + (horizon or 1))))
    cohort, _, cut, _ = read(visits_of(random.sample(events, len(events))), None, labels="code", horizon_days=horizon)
    assert expected == [
        (
            cohort.patient_ids[cut.patients[n]],
            [[cohort.codes[row] for row in cohort.visits[visit]] for visit in range(cut.starts[n], cut.ends[n])],
            [cut.labels[row] for row in cut.positives[n]],
        )
        for n in range(len(cut))
    ]


@seeded
@given(
    st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=6), min_size=5, unique=True),
    st.integers(0, 2**32 - 1),
)
def test_a_persons_part_does_not_depend_on_the_order_of_people(ids, seed):
    forward, backward = (
        split_people(pd.Series(order), np.ones(len(ids), dtype=bool), seed, 0.1, 0.15) for order in (ids, ids[::-1])
    )
    assert (forward.tolist(), set(forward)) == (backward[::-1].tolist(), set(Part))


@seeded
@given(st.lists(st.integers(-5, 20), min_size=3), st.floats(0.01, 0.45), st.floats(0.01, 0.45))
def test_parts_by_time_follow_one_another_and_share_no_moment(times, validation_share, test_share):
    assume(len(set(times)) >= 3)
    times = np.array(times, dtype=float)
    parts = split_by_time(times, validation_share, test_share)
    training, validation, test = (times[parts == part] for part in Part)
    assert training.max() < validation.min() <= validation.max() < test.min()


@settings(seeded, max_examples=25)
@given(st.integers(0, 1000), st.sampled_from(["patient", "time"]), st.none() | st.integers(1, 30))
def test_no_held_out_answer_is_among_the_training_visits(seed, split, horizon):
    rng = np.random.default_rng(seed)
    visits = visits_of(
        zip(
            rng.integers(30, size=200), rng.integers(200, size=200).tolist(), rng.choice(list("abcd"), 200), strict=True
        )
    )
    prepared, _ = created("gram", visits, seed, split=split, horizon_days=horizon)
    for part in (Part.VALIDATION, Part.TEST):
        held_out = examples_in(prepared, part)
        has_next = held_out.ends < prepared.split.examples.cohort.first_visits[held_out.patients + 1]
        assert not np.isin(held_out.ends[has_next], prepared.split.examples.training_visits).any()


@settings(seeded, max_examples=500)
@given(
    st.lists(st.sampled_from(["n't", "N'T", "'", "do", "Q", "n", "t", "_", "7", " ", "#", "-", "\x1f"])).map("".join)
)
def test_ascii_text_has_the_words_and_spans_that_any_text_has(text):
    assert words_of(text) == any_words(text) == [text[start:end].lower() for start, end in spans_of(text)]


@seeded
@given(st.integers(1, 30_000), st.integers(0, 12), st.sampled_from([3, 10**9]))
def test_the_best_few_are_the_start_of_a_stable_sort(size, k, levels):
    scores = np.random.default_rng(size).integers(levels, size=(2, size)).astype(np.float32)
    expected = np.argsort(-scores, kind="stable")[:, :k]
    assert best_first(scores[0], k).tolist() == expected[0].tolist()
    assert top_k(scores, min(k, size))[1].tolist() == expected.tolist()


@seeded
@given(st.lists(st.text(max_size=3) | st.sampled_from(["a", "B", "é", "\uffff", "😀"]), max_size=30))
def test_one_pass_numbers_ids_in_sorted_order(ids):
    vocabulary, rows = Vocabulary.with_rows(pd.Series(ids, dtype=str))
    assert vocabulary.ids == sorted(set(ids))
    assert [vocabulary[row] for row in rows] == ids
