import gzip
import json

import numpy as np
import pytest

import heedful
from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.tables.summary import Summary
from heedful.tasks.texts import sample
from heedful.tasks.texts.formats.coco import read_coco
from heedful.tasks.texts.formats.las import read_las
from tests.helpers import created, lines_of

LOG = """~Version
VERS. 2.0 : CWLS
WRAP. {wrap} : lines
~Well
STRT.M 1002.0 :
STOP.M 1000.0 :
STEP.M -1.0 :
NULL. -999.25 :
WELL. Île 1 : name
~Curve
DEPT.M : depth
GR.API : gamma ray
rhob.G/C3 : density
~A DEPT GR RHOB
1002.0{gap}80.5 2.31
1001.0{gap}-999.25 2.42
1000.0{gap}{first} -999.2500
"""
WHOLE = LOG.format(wrap="NO", gap=" ", first=1)


def test_parallel_files_are_read_with_their_parts_and_must_be_as_long(tmp_path):
    pairs = sample.sentences(60)
    for stem, rows in (("train", pairs[:50]), ("test_2016", pairs[50:])):
        (tmp_path / f"{stem}.de").write_text("\r\n".join(rows["source"]) + "\r\n\r\n", encoding="utf-8-sig", newline="")
        (tmp_path / f"{stem}.en.gz").write_bytes(gzip.compress("\n".join(rows["target"]).encode()))
    split = created("ava", tmp_path, format="parallel", languages="de,en", split="column:part")[0].split
    assert dict(zip(split.examples.frame["value"], split.examples.texts, strict=True)) == dict(
        pairs[["source", "target"]].to_numpy()
    )
    assert set(split.examples.texts[split.parts[Part.TEST]]) == set(pairs["target"][50:])
    with pytest.raises(UserError, match=r"languages=de,en.*end in: de, en"):
        created("ava", tmp_path, format="parallel")
    (tmp_path / "train.de").write_text("one\ntwo")
    with pytest.raises(UserError, match=r"has 2 lines and .* has 50"):
        created("ava", tmp_path, format="parallel", languages="de,en")


@pytest.mark.xdist_group("luong")
def test_each_line_of_a_plain_file_is_answered(trained, tmp_path):
    (tmp_path / "new.txt").write_text('lg, "chr\n\nsm tbl\n\n')
    heedful.score(trained("luong").folder, tmp_path / "new.txt", tmp_path / "out.jsonl", format="parallel")
    answers = lines_of(tmp_path / "out.jsonl")
    assert [(own["id"], "error" in own) for own in answers] == [(f"new.txt:{n}", n == 2) for n in (1, 2, 3)]


def test_coco_pictures_are_found_in_their_folders(tmp_path):
    (tmp_path / "annotations").mkdir()
    for part in ("train2017", "val2017"):
        (tmp_path / part).mkdir()
        (tmp_path / part / "1.png").touch()
        images = [{"id": 1, "file_name": "1.png", "width": 3}, {"id": "x", "file_name": "gone.png"}]
        captions = [{"image_id": own, "caption": f" {part} {n}\n"} for n, own in enumerate([1, 1, 9])]
        (tmp_path / "annotations" / f"captions_{part}.json").write_text(
            json.dumps({"images": images, "annotations": captions})
        )
    (other := tmp_path / "annotations" / "instances_val2017.json").write_text(
        '{"images": [], "annotations": [{"image_id": 1}]}'
    )
    rows = read_coco(tmp_path, summary := Summary())["pairs"].frame.to_numpy().tolist()
    assert [row[1:] for row in rows] == [
        [place, text, part]
        for folder, part in (("train2017", "train"), ("val2017", "test"))
        for place, text in [*((f"{folder}/1.png", f"{folder} {n}") for n in (0, 1)), ("gone.png", "")]
    ]
    assert list(summary.left_out.values()) == [2]
    with pytest.raises(UserError, match="Give the folder that holds both"):
        read_coco(tmp_path / "annotations" / "captions_val2017.json", summary)
    with pytest.raises(UserError, match=r"not a COCO caption file\. /annotations/0/caption"):
        read_coco(other, summary)


def test_las_logs_are_series_by_depth_whose_nulls_are_gaps(tmp_path):
    for number in range(30):
        text = LOG.format(wrap=("NO", "YES")[number % 2], gap=" \n"[number % 2], first=number)
        (tmp_path / f"Well-{number}.LAS").write_text(text, encoding=("utf-8", "cp1252")[number % 2], newline="\r\n")
    (tmp_path / "pairs.csv").write_text("series_id,target\n" + "".join(f"Well-{n},Grey shale.\n" for n in range(30)))
    logs = created("logwriter", tmp_path, format="las")[0].split.examples.frame.set_index("id")["value"]
    for number in (6, 7):
        np.testing.assert_equal(logs[f"Well-{number}"], {"GR": [number, np.nan, 80.5], "RHOB": [np.nan, 2.42, 2.31]})


def test_a_log_with_no_depths_does_not_vanish(tmp_path):
    (tmp_path / "a.las").write_text(WHOLE)
    (tmp_path / "b.las").write_text(WHOLE[: WHOLE.index("1002.0 80")] + "-999.25 1 2\n-999.25 3 4\n")
    with pytest.raises(UserError, match=r"b\.las has no depth"):
        read_las(tmp_path, Summary())


def test_a_cell_of_text_in_a_log_is_a_gap(tmp_path):
    (tmp_path / "a.las").write_text(WHOLE.replace("80.5", "*****"))
    rows = read_las(tmp_path, summary := Summary())["series"].frame
    assert (rows["value"][rows["name"] == "GR"].tolist(), list(summary.left_out.values())) == (["", "", "1.0"], [1])


@pytest.mark.parametrize("text", ["", "a,b\n1,2", WHOLE[:-14], LOG[: LOG.index("~A")], WHOLE + "999 1\n998 2\n997 3\n"])
def test_a_file_that_is_no_whole_log_is_refused(tmp_path, text):
    (tmp_path / "a.las").write_text(text)
    with pytest.raises(UserError, match=r"a\.las"):
        read_las(tmp_path, Summary())
