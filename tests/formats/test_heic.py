"""Phones' HEIC pictures, with the extra that decodes them and without it."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jaxvrd import InputError
from jaxvrd.formats.images import read_image
from jaxvrd.formats.media import is_media, open_media
from tests.media import colours, damaged, heic, quarters, scene


@pytest.mark.parametrize("turns", [0, 1])
def test_heic_is_read_upright(turns, tmp_path):
    image = np.asarray(open_media(heic(tmp_path / "phone.HEIC", quarters(128, 64), turns)))
    np.testing.assert_allclose(colours(image), colours(np.rot90(quarters(128, 64), turns)), atol=6)


def test_an_hdr_photograph_is_mapped_to_sdr(tmp_path):
    reference_white = np.full((64, 64, 3), 148, np.uint8)  # 203 cd/m2 in PQ
    assert 230 < read_image(heic(tmp_path / "a.hif", reference_white, transfer=16)).mean() < 250


@pytest.fixture(scope="module")
def photograph(tmp_path_factory):
    return heic(tmp_path_factory.mktemp("heic") / "a.heic", scene(0, 64, 64))


@given(st.data())
def test_a_damaged_heic_is_read_or_refused(photograph, data):
    with suppress(InputError):
        assert read_image(data.draw(damaged(photograph.read_bytes()))).shape[2:] == (3,)


def test_without_the_decoder_a_heic_says_how_to_install_it(photograph, tmp_path, monkeypatch):
    Image.init()
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    unnamed = tmp_path / "download"
    unnamed.write_bytes(photograph.read_bytes())
    assert is_media(unnamed)
    for media in (photograph, unnamed, photograph.read_bytes()):
        with pytest.raises(InputError, match="pip install 'pillow-heif"):
            np.asarray(open_media(media))
