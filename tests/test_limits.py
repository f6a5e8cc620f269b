import pandas as pd
import pytest
from PIL import Image

import heedful
from heedful.errors import UserError
from heedful.features.limits import MAX_ANCESTORS, MAX_VISITS_A_PATIENT
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.recommendations import sample as recommendations
from tests.helpers import table


def test_one_id_that_stands_for_everyone():
    visits = pd.DataFrame({"patient_id": "000000", "time": range(MAX_VISITS_A_PATIENT + 1), "code": "I10"})
    with pytest.raises(UserError, match="one patient_id has 100,001 visits"):
        heedful.check("gram", visits)


def test_an_ontology_that_is_upside_down_or_too_large(monkeypatch):
    ontology = pd.DataFrame({"child": "ICD10:I10", "parent": [f"leaf {n}" for n in range(MAX_ANCESTORS)]})
    data = diagnoses.generate(30) | {"ontology": ontology}
    with pytest.raises(UserError, match="the right way round"):
        heedful.check("gram", data)
    monkeypatch.setattr("heedful.tasks.diagnoses.layout.MAX_ONTOLOGY_ROWS", 10)
    with pytest.raises(UserError, match="more than 10 rows, the limit for ontology"):
        heedful.check("gram", data)


def test_an_image_is_refused_by_its_header(tmp_path):
    Image.new("1", (10_000, 9_000)).save(tmp_path / "huge.png")
    recommendations.generate(30)["interactions"].to_csv(tmp_path / "interactions.csv", index=False)
    (tmp_path / "items.csv").write_text("item_id,image\nitem-0,huge.png\n")
    with pytest.raises(UserError, match=r"huge\.png: it has more than 80,000,000 pixels"):
        heedful.check("acf", tmp_path)


def test_several_codes_in_one_cell():
    with pytest.raises(UserError, match="row 2: 'code' holds several codes"):
        heedful.check("gram", table("patient_id,time,code\na,1,I10\na,2,I10; I50.9"))
