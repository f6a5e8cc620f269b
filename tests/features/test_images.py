import io

import numpy as np
import pytest
from PIL import Image

from heedful.errors import UserError
from heedful.features import images
from heedful.tables.table import Table
from heedful.tasks.recommendations.sample import patch_of, picture
from tests.helpers import table


def test_a_region_is_where_its_box_says_in_the_upright_image(tmp_path):
    upright, exif = picture(0, (140, 210)), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    regions, (thumbnail,), *_ = images.read_images([tmp_path / "turned.png"], images.PIXELS, "cpu")
    region = int(np.linalg.norm(regions.astype(float), axis=1).argmax())
    left, top, right, bottom = images.box_of(region)
    assert region == patch_of(0)
    assert upright.getpixel((70 * (left + right), 105 * (top + bottom))) == (220, 30, 30)
    assert Image.open(io.BytesIO(thumbnail)).size == (107, 160)


def test_features_are_cached_by_content(tmp_path, monkeypatch):
    for name, item in (("a", 0), ("copy", 0), ("b", 1)):
        picture(item).save(tmp_path / f"{name}.png")
    encoded, encode = [], images.RegionEncoder.__call__
    monkeypatch.setattr(
        images.RegionEncoder, "__call__", lambda self, batch: encoded.extend(batch) or encode(self, batch)
    )
    for names, total in ((["a", "copy"], 1), (["copy", "b"], 2)):
        regions, *_ = images.read_images([tmp_path / f"{name}.png" for name in names], images.PIXELS, "cpu")
        assert (len(encoded), type(regions)) == (total, np.memmap)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("../secret.png", "row 0: the image ../secret.png is outside"),
        ("link.png", "link.png is outside"),
        ("absent.png", "no image file absent.png"),
        ("text.png", "Cannot read the image .*text.png"),
    ],
)
def test_bad_images_are_named(tmp_path, path, message):
    folder = tmp_path / "data"
    folder.mkdir()
    picture(0).save(tmp_path / "secret.png")
    (folder / "link.png").symlink_to(tmp_path / "secret.png")
    (folder / "text.png").write_text("not a picture")
    with pytest.raises(UserError, match=message):
        images.read_images(
            images.image_paths(Table(table(f"image\n{path}"), "items.csv"), folder), images.PIXELS, "cpu"
        )
