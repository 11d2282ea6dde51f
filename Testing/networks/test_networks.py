"""The NumPy networks against the output of PyTorch, stored by record_torch_outputs.py."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

import xraycad
from xraycad.periapical.segmentation.network import forward
from xraycad.pneumo.lungs import networks

STORED = np.load(Path(__file__).parents[1] / "samples/torch_outputs.npz")


@pytest.mark.parametrize(
    ("name", "apply"), [("lung", networks.lung_logits), ("view", networks.view_logits)]
)
def test_against_pytorch(name, apply):
    assert apply(STORED[f"{name}_input"].astype("f")) == pytest.approx(STORED[name], abs=0.02)
    assert np.ptp(STORED[name]) > 3


def test_the_lesion_network_against_pytorch():
    logits, verdict = forward(*(STORED[f"lesion_{name}"].astype("f") for name in ("grey", "marks")))
    assert logits[::2, 1::2, ::3] == pytest.approx(STORED["lesion"], abs=0.03)
    assert astuple(verdict) == pytest.approx(STORED["lesion_verdict"], abs=0.01)
    assert STORED["lesion"].min() < -3 < 3 < STORED["lesion"].max()


def test_the_networks_are_small():
    files = Path(xraycad.__file__).parent.glob("networks/weights/*.npz")
    assert max(file.stat().st_size for file in files) < 2e6
