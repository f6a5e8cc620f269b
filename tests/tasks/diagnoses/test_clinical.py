import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import heedful
from heedful.tasks.diagnoses import sample
from heedful.tasks.diagnoses.clinical import Risks, by_group, risk_figures
from heedful.tasks.diagnoses.clinical_report import net_benefit, subgroup_table, threshold_table
from heedful.tasks.diagnoses.subgroups import groups_of
from tests.contract import hospital
from tests.helpers import QUICK


def figures_of(predicted, truth, groups=None, stored=None):
    return risk_figures("x", Risks(predicted, truth, np.arange(len(truth))), pd.DataFrame(groups), stored)


def test_calibration_finds_risks_that_are_too_extreme_or_too_low():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=30_000)
    truth = (rng.random(30_000) < expit(log_odds)).astype(float)
    extreme, low = (figures_of(expit(z), truth) for z in (2 * log_odds, log_odds - 1))
    found = (extreme.calibration_slope, low.calibration_slope, low.calibration_intercept)
    assert [estimate.value for estimate in found] == pytest.approx([0.5, 1, 1], abs=0.05)
    weights = expit(log_odds) * expit(-log_odds)
    assert found[1].high - found[1].low == pytest.approx(3.92 / (weights @ log_odds**2) ** 0.5, rel=0.25)


def test_sensitivity_and_ppv_of_the_highest_risks_overall_and_by_group():
    risks, truth = np.arange(1, 1001) / 1001, (np.arange(1000) % 5 == 0) | (np.arange(1000) >= 950)
    figures = figures_of(risks, truth * 1.0, pd.DataFrame({"side": np.resize(["even", "odd"], 1000)}), stored=0.5)
    points = {point.rule: point for point in figures.overall.points}
    assert [(rule, point.flagged.value, point.ppv.value) for rule, point in points.items()] == [
        ("Stored threshold", 0.5, 140 / 500),
        ("Top 5%", 0.05, 1),
        ("Top 10%", 0.1, 0.6),
        ("Top 20%", 0.2, 0.4),
    ]
    sensitivity = points["Top 10%"].sensitivity
    assert sensitivity.low < sensitivity.value == 60 / 240 < sensitivity.high
    assert [group.points[2].sensitivity.value for group in figures.subgroups["side"]] == [30 / 120] * 2


def test_the_report_and_json_give_subgroups_of_attributes_and_the_intended_use(tmp_path):
    settings = QUICK | {
        "labels": "outcomes",
        "attributes": "age,discharge",
        "subgroups": "Discharge",
        "test_share": 0.4,
    }
    data = hospital.generate(signal=True)
    result = heedful.train("gram", data, settings=settings | {"intended_use": "Adults <only>."}, output=tmp_path / "m")
    (figures,) = result.risks
    assert list(figures.subgroups) == ["sex", "age", "discharge"]
    assert [group.group for group in figures.subgroups["discharge"]] == ["home", "hospice", "not given"]
    report = (tmp_path / "m" / "report.html").read_text(encoding="utf-8")
    assert "Adults &lt;only&gt;." in report
    assert figures.subgroups["discharge"][1].points[-1].ppv.written(".1%") in report
    again = heedful.evaluate(tmp_path / "m", data, settings={"subgroups": "age"})
    assert (list(again.risks[0].subgroups), again.intended_use) == (["sex", "age"], "Adults <only>.")
    with pytest.raises(heedful.UserError, match="unlike 'ward'"):
        heedful.check("gram", data, settings=settings | {"subgroups": "ward"})


def test_thresholds_and_net_benefit_on_a_worked_case():
    predicted, truth = np.repeat([0.4, 0.4, 0.25, 0.25], [30, 20, 10, 40]), np.repeat([1.0, 0, 1, 0], [30, 20, 10, 40])
    assert threshold_table(Risks(predicted, truth, np.arange(100))).rows == [
        ["30%", "50.0%", "75.0%", "66.7%", "60.0%", "80.0%"]
    ]
    assert net_benefit(predicted, truth, 0.3) == pytest.approx(0.3 - 0.2 * 3 / 7)


def test_a_small_group_is_neither_shown_nor_left_to_be_worked_out():
    groups = pd.Series(np.repeat(["large", "middling", "tiny"], [60, 40, 4]))
    table = subgroup_table(
        "ward", by_group(groups, Risks(np.linspace(0.1, 0.9, 104), np.arange(104) % 2.0, np.arange(104)), {})
    )
    assert [row[:3] for row in table.rows] == [["large", "60", "50.0%"], ["middling, with small groups", "44", "50.0%"]]
    assert "tiny" not in table.model_dump_json()


def test_many_visits_of_few_patients_are_still_too_few():
    risks = Risks(np.linspace(0.1, 0.9, 500), np.arange(500) % 2.0, np.arange(500) % 7)
    assert not risks.is_reportable


def test_groups_that_are_too_small_to_compare_are_not_passed_off_as_one():
    truth = np.resize([0.0, 1.0], 40)
    grid = subgroup_table(
        "sex", by_group(pd.Series(["F"] * 30 + ["M"] * 10), Risks(truth / 2, truth, np.arange(40)), {})
    )
    assert (grid.rows, grid.note) == ([], "There are too few patients to compare groups by sex.")


def test_a_groups_few_flags_cannot_be_worked_out_from_the_others():
    risks = Risks(
        np.tile(np.linspace(0, 1, 100), 3) * np.repeat([1, 1, 0.52], 100), np.arange(300) % 2.0, np.arange(300)
    )
    groups = by_group(pd.Series(np.repeat(list("abc"), 100)), risks, {"half": 0.5})
    assert [len(group.points) for group in groups] == [0, 1, 0]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("born", ["1950-01-02", "1960-01-02"]),
        ("died", ["20100102", "20110102"]),
        ("seen", ["1300000000", "1300086400"]),
        ("mrn", ["1", "2"]),
        ("name", [f"n{n}" for n in range(30)]),
    ],
)
def test_dates_ids_and_names_make_no_subgroups(column, cells):
    assert groups_of(column, pd.Series(cells)) is None


def test_numbers_fall_in_bands():
    bands = groups_of("age", pd.Series([*map(str, range(20, 61)), ""]))
    assert bands[[0, 10, 39, 41]].tolist() == ["under 30", "30 to under 40", "50 or more", "not given"]


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        ("F,f,F, F,m,M,M,NA,?,null,Unknown,", ["F", "M", "not given"]),
        ("10,2,1,2.0,2,-1,n/a", ["-1", "1", "2", "10", "not given"]),
        ("[10-20),[100-110),[0-10),[90-100)", ["[0-10)", "[10-20)", "[90-100)", "[100-110)"]),
    ],
)
def test_spellings_share_a_group_and_numbers_are_in_order(cells, groups):
    assert groups_of("any", pd.Series(cells.split(","))).drop_duplicates().sort_values().tolist() == groups


def test_the_report_defines_the_outcome_says_how_to_get_subgroups_and_keeps_no_ones_value(tmp_path):
    visits = sample.generate(500)["visits"]
    stays = visits.groupby(["patient_id", "time"]).ngroup()
    weights = np.random.default_rng(0).uniform(50, 100, len(stays)).round(4)
    visits = visits.assign(days=stays % 11, weight=weights[stays])
    settings = QUICK | {"outcome": "days>=7", "attributes": "weight", "refit": False}
    heedful.train("dipole", visits, settings=settings, output=tmp_path)
    report = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "It predicts whether a visit's column 'days' is 7 or more, from the visits up to then." in report
    assert "add a `patients` table" in report
    (kept,) = json.loads((tmp_path / "metrics.json").read_text())["mean_effects"]
    assert min(own["people"] for own in kept["inputs"]) >= 11
    bands = [own["name"] for own in kept["inputs"] if own["name"].startswith("weight")]
    assert bands and all(re.fullmatch(r"weight: around \d\d(\.\d)?", band) and band in report for band in bands)
