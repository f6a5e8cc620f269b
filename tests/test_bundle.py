import json
import shutil

import pandas as pd
import pytest

import heedful
from heedful.bundle import read_bundle, write_bundle
from heedful.errors import UserError

pytestmark = pytest.mark.xdist_group("gram")


@pytest.fixture
def bundle(trained, tmp_path):
    return shutil.copytree(trained("gram").folder, tmp_path / "copy")


def test_a_bundle_holds_no_pickle_patient_or_date(bundle, trained):
    assert {path.suffix for path in bundle.iterdir()} == {".json", ".safetensors", ".parquet", ".html"}
    text = "".join(path.read_text() for path in (*bundle.glob("*.json"), bundle / "report.html"))
    text += "".join(pd.read_parquet(path).to_csv() for path in bundle.glob("*.parquet") if path.stem != "encoders.icd")
    visits = trained("gram").data["visits"]
    assert not any(value in text for value in {*visits["patient_id"], *visits["time"]})


def test_a_truncated_file_is_named(bundle):
    weights = bundle / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(UserError, match=r"weights\.safetensors is missing or has changed"):
        heedful.load(bundle)


def test_a_newer_format_is_refused(bundle):
    (bundle / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match=r"format 99.*Upgrade"):
        heedful.load(bundle)


def test_a_newer_format_of_the_model_is_refused(bundle, tmp_path):
    newer = read_bundle(bundle)
    newer.manifest.model_format = 99
    write_bundle(newer, tmp_path / "newer")
    with pytest.raises(UserError, match=r"format 99 of gram.*Upgrade"):
        heedful.load(tmp_path / "newer")


def test_an_output_folder_is_never_overwritten(bundle):
    with pytest.raises(UserError, match="already holds something"):
        heedful.train("gram", "no data is read", output=bundle)
