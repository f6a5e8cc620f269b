import base64
import io
import shutil

import av
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageFile

import heedful
from heedful.bundle import EXTRAS, read_manifest
from heedful.errors import RequestError, UserError
from heedful.features.clips import frames_of
from heedful.features.images import Unreadable, decoded_image
from heedful.features.splits import Part
from heedful.tasks.pictures.files import as_base64
from heedful.tasks.questions import sample
from tests.contract import clips
from tests.helpers import created, lines_of, scores_of, text_in

PLAIN = {"image_model": "pixels", "encoder": None}


def saved_in(folder):
    return lambda name, image: image.save(folder / name) or name


@pytest.mark.xdist_group("coattention")
def test_attention_is_on_the_corner_that_was_asked_about(trained):
    assert trained("coattention").result.gains["wrong_image"]["accuracy"].low > 0.4
    for (corner, (x, y)), colour in zip(sample.CORNERS.items(), sample.COLOURS, strict=True):
        request = sample.PICTURE | {"question": f"What colour is the ball at the {corner}?"}
        best = trained("coattention").predictor.predict(request).predictions[0]
        left, top, *_ = max((node for node in best.evidence if node.box), key=lambda node: node.attention).box
        assert (best.label, 7 * left, 7 * top) == (colour, pytest.approx(x, abs=1.01), pytest.approx(y, abs=1.01))


@pytest.mark.xdist_group("anl")
def test_attention_is_on_the_frame_that_holds_the_answer(trained):
    for place, (scene, colour) in enumerate(zip(sample.SCENES, sample.COLOURS, strict=True)):
        best = (
            trained("anl")
            .predictor.predict(sample.CLIP | {"question": f"What colour is the ball {scene}?"})
            .predictions[0]
        )
        assert (best.label, np.argmax([frame.attention for frame in best.evidence])) == (colour, place)
        assert [part.name for part in best.evidence[place].parts] == [sample.SCENES[scene], colour]


@pytest.mark.xdist_group("coattention")
def test_a_sent_picture_is_checked_before_it_is_decoded(trained, monkeypatch, tmp_path):
    predictor, (eps, huge) = trained("coattention").predictor, (io.BytesIO(), as_base64(Image.new("1", (7_000, 7_000))))
    sample.picture(list(sample.COLOURS)).save(tmp_path / "scan.png")
    Image.new("L", (8, 8)).save(eps, "EPS")
    with pytest.raises(RequestError, match="image cannot be read: image file is truncated"):
        predictor.predict(sample.PICTURE | {"image": sample.PICTURE["image"][:200]})
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    for image, message in {
        huge: "40,000,000 pixels",
        "A" * 4_000_004: "at most 4000000",
        str(tmp_path / "scan.png"): "no path opened",
        base64.b64encode(eps.getvalue()).decode(): "not in a format such as JPEG",
    }.items():
        with pytest.raises(RequestError, match=f"/image.*{message}"):
            predictor.predict(sample.PICTURE | {"image": image})


@pytest.mark.xdist_group("coattention")
def test_a_table_is_scored_from_its_own_folder_and_every_row_is_answered(trained, tmp_path):
    (folder := tmp_path / "data").mkdir()
    for place in (folder, tmp_path):
        sample.picture(list(sample.COLOURS)).save(place / "a.png")
    (folder / "text.png").write_text("none")
    rows = pd.DataFrame(
        {"question": sample.PICTURE["question"], "image": ["a.png", "../a.png", "b.png", "text.png", ""]}
    )
    rows.to_csv(folder / "rows.csv", index=False)
    heedful.score(trained("coattention").folder, folder / "rows.csv", tmp_path / "out.jsonl", k=1)
    good, *others = lines_of(tmp_path / "out.jsonl")
    assert good["predictions"][0]["label"] == "blue"
    for answer, cause in zip(others, ("outside the data folder", "no b.png", "not in a format", "empty"), strict=True):
        assert cause in answer["error"]["message"]


def test_a_picture_under_two_names_stays_in_one_part(tmp_path):
    rows = sample.pictures(saved_in(tmp_path), 30)
    for name in rows["image"].unique():
        shutil.copy(tmp_path / name, tmp_path / f"copy-{name}")
    pd.concat([rows, rows.assign(image="copy-" + rows["image"])]).to_csv(tmp_path / "questions.csv", index=False)
    split = created("coattention", tmp_path, **PLAIN)[0].split
    names = split.examples.frame["value"].map(lambda path: path.name.removeprefix("copy-"))
    assert sum(names[split.parts[part]].nunique() for part in Part) == 30
    for name in ("0.png", "1.png"):
        (tmp_path / name).write_text(name)
    with pytest.raises(UserError, match=r"2 of the cells of 'image' .*\nRow \d: in 0.png, .*\nRow \d: in 1.png"):
        created("coattention", tmp_path, **PLAIN)


def test_a_twelve_bit_scan_is_not_black(tmp_path):
    Image.fromarray(np.array([[0, 2_048, 4_096]], dtype=np.uint16)).save(tmp_path / "scan.png")
    assert np.asarray(decoded_image(tmp_path / "scan.png"))[0, :, 0].tolist() == [0, 127, 255]


def test_a_video_and_a_folder_give_the_same_evenly_spaced_frames(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", width=32, height=32)
        for number in range(12):
            (image := Image.new("RGB", (32, 32), (20 * number,) * 3)).save(folder / f"frame{number}.png")
            video.mux(stream.encode(av.VideoFrame.from_image(image)))
        video.mux(stream.encode())
    (folder / "notes.pdf").write_text("none")
    for source in (folder, tmp_path / "clip.mp4"):
        assert [np.mean(frame) for frame in frames_of(source, 3)] == pytest.approx([40, 120, 200], abs=4)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    with pytest.raises(Unreadable, match="not a video"):
        frames_of(tmp_path / "list.mp4", 3)


def test_the_image_model_goes_into_the_bundle_and_no_picture_does(tmp_path, home):
    import transformers

    torch.manual_seed(0)
    sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "id2label": {0: "cat, feline", 1: "dog"}}
    transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes)).save_pretrained(tmp_path / "net")
    (tmp_path / "net/preprocessor_config.json").write_text('{"image_processor_type": "ConvNextImageProcessor"}')
    rows, settings = sample.clips(clips.as_cell, 25), PLAIN | {"image_model": str(tmp_path / "net"), "epochs": 1}
    heedful.train("anl", rows, settings=settings, output=tmp_path / "m", predictions=tmp_path / "p.csv")
    shutil.rmtree(tmp_path / "net")
    assert read_manifest(tmp_path / "m").facts[EXTRAS] == ["pretrained"]
    assert {path.name for path in home.rglob("*") if path.is_file()} <= {".gitignore"}
    assert not any(mark in text_in(tmp_path / "m") for mark in ("GIF8", rows["video"][0][30:60]))
    response = heedful.load(tmp_path / "m").predict(sample.CLIP)
    assert {part.name for part in response.predictions[0].evidence[0].parts} == {"cat", "dog"} and scores_of(response)
