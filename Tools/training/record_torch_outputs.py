"""Store what PyTorch makes of the shipped weights, for the tests of the NumPy networks.

python Tools/training/record_torch_outputs.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from lesion_torch import LesionNet, scattered
from lung_torch import LungNet, SurveyNet, ViewNet
from opacity_torch import OpacityNet
from xraycad.networks.runner import LESION_NETWORK, OPACITY_NETWORK, load_weights
from xraycad.periapical import jaw_phantom
from xraycad.periapical.segmentation.network_input import Cube, network_input
from xraycad.pneumo import chest_phantom
from xraycad.pneumo.features import opacity_network
from xraycad.pneumo.lungs import networks

ROOT = Path(__file__).parents[2]


def main() -> None:
    """One phantom through each network."""
    pixels = chest_phantom(0, pixel_size_mm=0.8).radiograph.pixels
    stored: dict[str, Any] = {}
    nets = {"lung": (LungNet(), networks.LUNG_SIDE_PX), "view": (ViewNet(), networks.VIEW_SIDE_PX)}
    nets["survey"] = SurveyNet(), networks.LUNG_SIDE_PX
    for name, (net, side_px) in nets.items():
        net.restore(np.load(ROOT / f"xraycad/networks/weights/{name}_network.npz"))
        image = networks.network_input(pixels, side_px).astype(np.float16)
        with torch.no_grad():
            logits = net(torch.from_numpy(image).float()[None, None])
        if name == "survey":
            logits, stored["mirrored"] = logits[1], logits[2].item()
        stored |= {f"{name}_input": image, name: logits[0].half().numpy()}
    stored |= _lesion_outputs() | _opacity_outputs()
    np.savez_compressed(ROOT / "Testing/samples/torch_outputs.npz", **stored)


def _opacity_outputs() -> dict[str, Any]:
    pixels, net = (
        chest_phantom(0, profusion="2/2", pixel_size_mm=0.7).radiograph.pixels,
        OpacityNet(),
    )
    net.restore(load_weights(OPACITY_NETWORK))
    piece = pixels[160:224, 120:216].astype(np.float32)
    image = opacity_network.network_input(piece, np.ones((8, 12), np.float32)).astype(np.float16)
    with torch.no_grad():
        outputs = net(torch.from_numpy(image).float()[None])[:3]
    return {"opacity_input": image, "opacity": torch.cat(outputs, -1)[0].half().numpy()}


def _lesion_outputs() -> dict[str, Any]:
    jaw, net = jaw_phantom(0), LesionNet()
    net.restore(load_weights(LESION_NETWORK))
    cube = Cube.around_sphere(jaw.volume.grid, jaw.clicks.center_lps, jaw.clicks.radii_mm[1])
    # Rounded, so that the file stays small.
    grey, marks = ((8 * part).round() / 8 for part in network_input(jaw.volume, cube, jaw.clicks))
    with torch.no_grad():
        logits, verdict, _ = net(torch.from_numpy(grey)[None], torch.from_numpy(marks)[None])
    return {
        "lesion_grey": grey.astype(np.float16),
        "lesion_marks": marks.astype(np.float16),
        "lesion": scattered(logits)[0, ::2, 1::2, ::3, 0].half().numpy(),
        "lesion_verdict": verdict[0].numpy(),
    }


if __name__ == "__main__":
    main()
