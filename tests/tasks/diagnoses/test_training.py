import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from heedful.errors import UserError
from heedful.tasks.diagnoses import sample
from heedful.tasks.diagnoses.evaluation import accuracy_by_frequency
from tests.helpers import created, quickly_trained, table

DATA = sample.generate(120)
HCUP = """\
'ICD-9-CM CODE','CCS LVL 1','CCS LVL 1 LABEL','CCS LVL 2','CCS LVL 2 LABEL','CCS LVL 3','CCS LVL 3 LABEL',\
'CCS LVL 4','CCS LVL 4 LABEL'
'4280 ','7',"Circulation, all of it",'7.2',"Heart [108.]",' '," ",' '," "
'4019 ','7',"Circulation, all of it",'7.1',"Pressure",'7.1.1',"Essential [98.]",' '," "
"""


def ancestors(predictor, code):
    evidence = predictor.predict({"history": [{"codes": [code]}]}).predictions[0].evidence
    return [(node.id, node.name) for node in evidence[0].parts[0].parts[1:]]


@pytest.mark.parametrize("model", ["dipole", "gram"])
@pytest.mark.parametrize(
    ("labels", "label"),
    [("ccs", "CCS:108"), ("category", "ICD9:428"), ("code", "ICD9:428.0"), ("outcomes", "readmitted")],
)
def test_every_kind_of_label(model, labels, label):
    result, predictor = quickly_trained(model, DATA, labels=labels)
    boosting = ["gradient_boosting"] if labels == "outcomes" else []
    assert list(result.baselines) == ["most_frequent", "own_history", "logistic_regression", *boosting]
    (prediction,) = predictor.predict({**sample.REQUEST, "candidates": [label]}).predictions
    assert 0 < prediction.score < 1


def test_several_outcomes_are_learnt_where_each_is_known():
    outcomes = DATA["outcomes"]
    rare = outcomes[::2].assign(outcome="seen @ clinic", value=lambda rows: 1 - rows["value"])
    result, predictor = quickly_trained("gram", DATA | {"outcomes": pd.concat([outcomes, rare])}, labels="outcomes")
    assert result.metrics["auroc"] == pytest.approx(
        (result.metrics["auroc_readmitted"] + result.metrics["auroc_seen_clinic"]) / 2
    )
    assert sum(p.score for p in predictor.predict({"history": []}).predictions) == pytest.approx(1, abs=0.1)


def test_an_own_ontology_replaces_the_built_in_one():
    ontology = table("child,parent,name\n4280,428,\n428,1.1,\n401.9,1.1,\n1.1,,Circulation")
    _, predictor = quickly_trained("gram", DATA | {"ontology": ontology})
    assert ancestors(predictor, "428.0") == [("ICD9:428", "Heart failure"), ("1.1", "Circulation")]
    assert ancestors(predictor, "428.22") == ancestors(predictor, "428.0")


def test_hcups_file_is_found_and_read_as_published(tmp_path):
    DATA["visits"].to_csv(tmp_path / "visits.csv", index=False)
    (tmp_path / "ccs_multi_dx_tool_2015.csv").write_text(HCUP)
    _, predictor = quickly_trained("gram", tmp_path)
    assert ancestors(predictor, "4280") == [("CCS-LEVEL:7.2", "Heart"), ("CCS-LEVEL:7", "Circulation, all of it")]


def test_codes_that_are_not_icd_take_names_and_ancestors_from_the_ontology():
    visits = DATA["visits"].assign(code=lambda rows: "local " + rows["code"]).drop(columns="system")
    ontology = table("child,parent,name\nlocal 486,lung,Pneumonia\nnever seen,lung,Other")
    _, predictor = quickly_trained("gram", {"visits": visits, "ontology": ontology})
    assert ancestors(predictor, "never seen") == [("lung", "lung")]
    assert predictor.predict({"history": [], "candidates": ["local 486"]}).predictions[0].name == "Pneumonia"


def test_baselines_are_what_they_say():
    """Each patient repeats one of 30 codes, and is never given a new one."""
    visits = pd.DataFrame(
        [(p, t, f"code {p % 30}") for p in range(600) for t in range(3)], columns=["patient_id", "time", "code"]
    )
    result, _ = quickly_trained("dipole", visits)
    assert result.baselines["own_history"]["ndcg_at_10"] == result.baselines["logistic_regression"]["ndcg_at_10"] == 1
    assert result.baselines["most_frequent"]["recall_at_10"] < 0.4
    assert "new_recall_at_10" not in result.metrics


def test_a_label_that_training_never_saw_counts_as_a_miss():
    rows = [(p, t, code) for p in range(40) for t in range(2) for code in ("shared", f"only {p} {t}")]
    result, _ = quickly_trained("gram", pd.DataFrame(rows, columns=["patient_id", "time", "code"]))
    assert (result.metrics["recall_at_20"], result.metrics["new_recall_at_20"]) == (0.5, 0)


def test_accuracy_by_frequency_averages_labels_and_not_examples():
    truth = sparse.csr_array(np.array([[1, 1] + [0] * 8, [1] + [0] * 9, [1] + [0] * 9]))
    bands = accuracy_by_frequency(np.array([[1], [0], [5]]), truth, np.arange(10))
    assert bands["accuracy_at_20_fifth_1"].under(np.ones((1, 3))) == pytest.approx([(1 / 3 + 1) / 2])


def test_the_summary_suggests_categories_for_shortened_codes():
    visits = DATA["visits"].query("system == 'icd9'").assign(code=lambda rows: rows["code"].str[:3])
    assert any("labels=category" in note for note in created("gram", visits)[1].notes)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (DATA["visits"].assign(time=1), {}, "Only 0 of 120 patients have visits at two different times"),
        (DATA["visits"], {"labels": "outcomes"}, "needs an outcomes table"),
        (DATA["visits"].assign(system="local"), {"labels": "ccs", "systems": "local:own"}, "needs ICD codes"),
        (DATA | {"outcomes": DATA["outcomes"].assign(value=0)}, {"labels": "outcomes"}, "'readmitted' is never 1"),
        (DATA | {"ontology": table("child,parent\na,b")}, {}, "holds none of the visits' codes"),
        (DATA | {"ontology": table("child,parent\n4280,b\nb,4280")}, {}, "cycle: 4280 -> b -> 4280"),
    ],
)
def test_data_that_cannot_train_a_model_is_refused(data, settings, message):
    with pytest.raises(UserError, match=message):
        created("gram", data, **settings)
