"""Codes and systems as other countries and programs write them."""

import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.tasks.diagnoses import sample
from tests.helpers import created, quickly_trained, reasons_of, scores_of

VISITS = sample.generate(150)["visits"]
ICD10 = VISITS.query("system == 'icd10'").drop(columns="system")
PATIENTS = ICD10["patient_id"].unique()


def with_codes(*codes, each=10, rows=ICD10):
    """Each code on a last visit of that many patients of its own."""
    added = pd.DataFrame({"code": [code for code in codes for _ in range(each)], "time": "2021-01-01"})
    return pd.concat([rows, added.assign(patient_id=PATIENTS[: len(added)])], ignore_index=True)


def onsets(rows, onset, **settings):
    return heedful.check("gram", rows, settings={"onset": onset, "horizon_days": 2000} | settings)


def n_onsets(rows, onset, **settings):
    follow_up = pd.DataFrame({"patient_id": ["x"] * 2, "time": ["2020-01-01", "2027-01-01"], "code": "I10"})
    rows = pd.concat([rows, pd.concat([follow_up] * 20).assign(patient_id=lambda r: range(len(r)))])
    return onsets(rows, onset, **settings).counts["patients with an onset"]


@pytest.mark.parametrize(
    ("codes", "onset", "expected"),
    [
        (["I63.9", "I64", "I64X"], "CCS:109", 30),
        (["F00.1*", "F009 A", "G30.1 D", "G30.1\u2020"], "CCS:653", 40),
        (["I63.9G", "I63.9 G", "I63.9GL", "I63.9A", "I63.9V", "I64 A"], "CCS:109", 30),
        (["DI639", "I639A", "I639C"], "CCS:109", 30),
        (["I84.9"], "I84", 10),
    ],
)
def test_no_case_is_lost_and_none_is_made_up(codes, onset, expected):
    assert n_onsets(with_codes(*codes), onset) == expected


def test_a_lone_a_is_asked_about():
    rows = with_codes("I63.9", "I63.9A", rows=ICD10[ICD10["code"].str.len() < 7])
    with pytest.raises(UserError, match="code_letters=certainty"):
        heedful.check("gram", rows)
    assert [n_onsets(rows, "I63", code_letters=letters) for letters in ("certainty", "subcode")] == [10, 20]


def test_dropped_and_unlisted_codes_are_named_only_where_enough_patients_share_them():
    rows = pd.concat(
        [with_codes("PENDING", "I50.91", each=5), ICD10[:1].assign(code="Mr Smith"), ICD10[:1].assign(code="I50.97")]
    )
    notes = " ".join(heedful.check("gram", rows).notes)
    assert "The commonest: PENDING." in notes
    assert "The commonest: ICD10:I50.91." in notes


@pytest.mark.parametrize("name", ["0", "ICD10GM", "http://hl7.org/fhir/sid/icd-10-cm"])
def test_another_name_for_icd10_gives_the_same_labels(name):
    renamed = VISITS.replace({"system": {"icd10": name}})
    assert heedful.check("gram", renamed).counts == heedful.check("gram", VISITS).counts


def test_a_system_is_checked_against_its_codes():
    renamed = VISITS.replace({"system": {"icd10": "new"}})
    with pytest.raises(UserError, match="--set systems=NEW:icd10"):
        heedful.check("gram", renamed)
    assert (
        heedful.check("gram", renamed, settings={"systems": "new:icd10"}).counts == heedful.check("gram", VISITS).counts
    )
    assert "are never predicted" in " ".join(heedful.check("gram", renamed, settings={"systems": "new:own"}).notes)
    with pytest.raises(UserError, match="is an ICD-10 code, but its system is given as ICD-9"):
        heedful.check("gram", VISITS.assign(system=VISITS["system"].mask(VISITS.index % 3 == 0, "icd9")))
    with pytest.raises(UserError, match="not spelt like a code of ICD10PCS"):
        heedful.check("gram", VISITS.replace({"system": {"icd10": "icd10pcs"}}))


def test_a_models_own_system_keeps_its_name_whatever_that_name_comes_to_mean():
    prepared, _ = created("gram", VISITS.replace({"system": {"icd10": "0"}}), systems="0:own")
    codebook = prepared.task.encoder.codebook
    codebook.names = {}
    assert codebook.readings("I10", "0") == codebook.readings("0:I10", None) == {"0": "0:I10"}


@pytest.mark.parametrize(("labels", "label"), [("code", "ICD9:428.0"), ("category", "ICD9:428"), ("ccs", "CCS:108")])
def test_candidates_and_exclude_take_every_spelling_of_a_history(labels, label):
    _, predictor = quickly_trained("gram", VISITS, labels=labels)
    request = {"history": [{"codes": ["I10", "I21.4 A"]}], "k": 1000}
    everything = predictor.predict(request)
    assert reasons_of(everything) == {"/history/0/codes/1": "marked as ruled out"}
    for spelling in ("4280", " 428.0", "icd-9-cm:428,0", label.lower()):
        assert list(scores_of(predictor.predict(request | {"candidates": [spelling]}))) == [label]
        assert scores_of(everything).keys() - scores_of(predictor.predict(request | {"exclude": [spelling]})) == {label}
    assert "/exclude/0" in reasons_of(predictor.predict(request | {"exclude": ["nonsense"]}))
