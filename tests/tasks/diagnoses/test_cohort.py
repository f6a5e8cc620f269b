import tracemalloc

import numpy as np
import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.features.icd import built_in_catalogue
from heedful.features.splits import Part
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.diagnoses import sample
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.gram import GramSettings
from heedful.tasks.diagnoses.preparation import read_cohort
from heedful.tasks.diagnoses.targets import cut_examples
from heedful.tasks.diagnoses.task import DiagnosisTask
from tests.helpers import created, examples_in, table


def read(visits, outcomes=None, **settings):
    """Each example as (history, true labels), and the summary."""
    tables = {"visits": table(visits)} | ({"outcomes": table(outcomes)} if outcomes else {})
    dataset, chosen = (
        read_dataset(Source(tables), DiagnosisTask.layout(GramSettings())),
        GramSettings.of({"labels": "code"} | settings),
    )
    cohort = read_cohort(dataset, chosen)
    cut = cut_examples(cohort, dataset, Codebook(cohort.systems, built_in_catalogue(), chosen), chosen)
    histories = [
        [" ".join(cohort.codes[code] for code in cohort.visits[visit]) for visit in range(start, end)]
        for start, end in zip(cut.starts, cut.ends, strict=True)
    ]
    return [(h, [cut.labels[row] for row in cut.positives[n]]) for n, h in enumerate(histories)], dataset.summary


def codes_of(*codes, **settings):
    visits = pd.DataFrame({"patient_id": "p", "time": range(len(codes)), "code": codes})
    cohort = read_cohort(read_dataset(Source(visits), DiagnosisTask.layout(GramSettings())), GramSettings.of(settings))
    return [cohort.codes[row] for row in cohort.visits.values]


def test_visits_are_ordered_by_time_and_never_by_id():
    examples, _ = read("patient_id,visit_id,time,code\np,2,2020-03-01,march\np,9,2020-01-01,january")
    assert examples == [(["january"], ["march"])]


def test_similar_ids_are_different_patients_and_lone_visits_are_counted():
    examples, summary = read("patient_id,time,code\n007,1,a\n7,2,b\nNA,1,c\nNA,2,d")
    assert examples == [(["c"], ["d"])]
    assert (summary.counts["patients"], summary.counts["patients with one visit"]) == (3, 2)


def test_a_visit_at_the_same_time_is_not_history():
    examples, _ = read("patient_id,visit_id,time,code\np,1,1,a\np,2,2,b\np,3,2,c")
    assert sorted(examples) == [(["a"], ["b"]), (["a"], ["c"])]


def test_a_visit_is_known_only_at_its_last_time():
    examples, _ = read("patient_id,visit_id,time,code\np,stay,1,a\np,stay,9,b\np,clinic,5,c")
    assert examples == [(["c"], ["a", "b"])]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("ccs", ["CCS:108", "ICD9:250"]), ("category", ["ICD10:I50", "ICD9:250"]), ("code", ["ICD10:I50.9", "ICD9:250"])],
)
def test_icd9_and_icd10_make_one_history(labels, expected):
    examples, _ = read("patient_id,time,code\np,1,4280\np,2,I509\np,2,250", labels=labels)
    assert examples == [(["ICD9:428.0"], expected)]


def test_a_code_of_both_systems_is_settled_by_the_file_or_by_system():
    assert codes_of("4280", "E030")[1] == codes_of("E030", system="icd9")[0] == "ICD9:E030"
    assert codes_of("I509", "E030")[1] == codes_of("ICD10:E030")[0] == "ICD10:E03.0"
    for unclear in (["E030"], ["4280", "I509", "E030"]):
        with pytest.raises(UserError, match=r"E030 are valid in both.*`system`"):
            codes_of(*unclear)


@pytest.mark.parametrize(
    ("codes", "settings", "message"),
    [
        (["1", "2", "101"], {}, "small whole numbers"),
        (["4280", "4019", "flu"], {}, "system is unclear"),
        (["I509", "I10", "4280"], {"system": "icd9"}, "row 1 .*not an ICD-9 diagnosis code"),
        ([4280, 389], {}, "stored as numbers"),
    ],
)
def test_codes_are_never_guessed(codes, settings, message):
    with pytest.raises(UserError, match=message):
        codes_of(*codes, **settings)


def test_rows_that_cannot_be_used_are_counted():
    _, summary = read("patient_id,time,code\np,1,4280\np,1,428.0\np,,4019\np,2,?\n,2,486\np,3,486", system="icd9")
    assert list(summary.left_out.values()) == [1, 1, 1, 1]


VISITS = "patient_id,time,code\np,2020-01-01 10:00,a\np,2020-02-01 10:00,b\np,2020-03-01 10:00,c"
HEADER = "patient_id,time,outcome,value\n"


def test_an_outcome_sees_visits_up_to_and_including_its_time():
    rows = "p,2020-02-01 10:00,died,yes\np,2020-02-01 09:59,died,0\np,2019-01-01 08:00,died,1\nq,2020-01-01,died,1"
    examples, summary = read(VISITS, HEADER + rows, labels="outcomes")
    assert examples == [(["a"], []), (["a", "b"], ["died"])]
    assert list(summary.left_out.values()) == [1, 1]


def test_an_outcome_with_only_a_date_sees_that_whole_day():
    assert read(VISITS, HEADER + "p,2020-02-01,died,1", labels="outcomes")[0] == [(["a", "b"], ["died"])]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("p,2020-02-01,died,2", "row 1: 'value' must be 0 or 1"),
        ("p,2020-02-01,died,1\np,2020-02-01,died,0", "row 2: 'value' contradicts"),
        ("p,2020-02-01,died,1\np,2020-03-01,Died,0", "spelt in two ways"),
        ("p,5,died,1", "must hold dates"),
        ("q,2020-02-01,died,1", "all are outcomes of patients with no visit"),
    ],
)
def test_bad_outcomes(rows, message):
    with pytest.raises(UserError, match=message):
        read(VISITS, HEADER + rows, labels="outcomes")


def test_no_patient_is_in_two_parts_and_vocabularies_come_from_training():
    visits = sample.generate(60)["visits"].assign(code=lambda rows: rows["patient_id"], system="own")
    listed = pd.DataFrame({"child": visits["code"].unique(), "parent": "all"})
    data = {"visits": pd.concat([visits, visits.assign(code="shared")]), "ontology": listed}
    prepared, _ = created("gram", data)
    patients = {
        part: {prepared.split.examples.cohort.patient_ids[p] for p in examples_in(prepared, part).patients}
        for part in Part
    }
    assert sum(map(len, patients.values())) == len(set.union(*patients.values()))
    known = {id_.removeprefix("OWN:") for id_ in (*prepared.task.encoder.nodes, *prepared.task.encoder.labels)}
    assert known >= patients[Part.TRAINING]
    assert known.isdisjoint(patients[Part.VALIDATION] | patients[Part.TEST])


def test_memory_follows_rows_and_not_the_longest_history():
    patients = np.concatenate([np.repeat(np.arange(100_000), 3), np.full(5_000, -1)])
    visits = pd.DataFrame({"patient_id": patients, "time": np.arange(len(patients))})
    visits["code"] = np.resize(["4280", "486", "4019", "5849"], len(visits))
    tracemalloc.start()
    prepared, _ = created("gram", visits)
    rng = np.random.default_rng(0)
    lengths = prepared.histories.ends - prepared.histories.starts
    longest = max((step for part in Part for step in prepared.plan(part, rng)), key=lambda step: lengths[step].sum())
    steps = prepared.collate(longest, rng).patients.visits.forwards.sizes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(steps) == 50
    assert peak < 500 * len(visits)
