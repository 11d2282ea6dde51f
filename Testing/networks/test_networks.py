"""The NumPy networks against the output of PyTorch, stored by record_torch_outputs.py."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

import xraycad
from xraycad.networks.runner import OPACITY_NETWORK, load_weights
from xraycad.periapical.segmentation.network import forward
from xraycad.pneumo.features.opacity_network import describe_cells
from xraycad.pneumo.lungs import networks

STORED = np.load(Path(__file__).parents[1] / "samples/torch_outputs.npz")


APPLY = {
    "lung": networks.lung_logits,
    "survey": lambda image: networks.survey_logits(image)[0],
    "view": networks.view_logits,
    "opacity": lambda image: np.dstack(describe_cells(image, load_weights(OPACITY_NETWORK))),
}


@pytest.mark.parametrize("name", APPLY)
def test_against_pytorch(name):
    found = APPLY[name](STORED[f"{name}_input"].astype("f"))
    assert found == pytest.approx(STORED[name], abs=0.02)
    assert np.ptp(STORED[name]) > 3


def test_the_mirror_output_against_pytorch():
    _, mirrored = networks.survey_logits(STORED["survey_input"].astype("f"))
    assert mirrored == pytest.approx(STORED["mirrored"], abs=0.01)
    assert mirrored < -2


def test_the_lesion_network_against_pytorch():
    logits, verdict = forward(*(STORED[f"lesion_{name}"].astype("f") for name in ("grey", "marks")))
    assert logits[::2, 1::2, ::3] == pytest.approx(STORED["lesion"], abs=0.03)
    assert astuple(verdict) == pytest.approx(STORED["lesion_verdict"], abs=0.01)
    assert STORED["lesion"].min() < -3 < 3 < STORED["lesion"].max()


def test_the_networks_are_small():
    files = Path(xraycad.__file__).parent.glob("networks/weights/*.npz")
    assert max(file.stat().st_size for file in files) < 2e6
