import numpy as np
import pytest
from PIL import Image

from xraycad.imaging.resize import lanczos


def test_resampling_agrees_with_pillow():
    image = np.random.default_rng(0).random((300, 400), "f")
    theirs = Image.fromarray(image).resize((160, 100), Image.Resampling.LANCZOS)
    assert lanczos(image, (3, 2.5)) == pytest.approx(np.array(theirs), abs=1e-4)
