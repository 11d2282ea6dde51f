"""Store what PyTorch makes of the shipped weights, for the tests of the NumPy networks.

python Tools/record_torch_outputs.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from lung_torch import LungNet, ViewNet
from xraycad.pneumo import chest_phantom
from xraycad.pneumo.lungs import networks

ROOT = Path(__file__).parents[2]


def main() -> None:
    """One phantom through both networks."""
    pixels = chest_phantom(0, pixel_size_mm=0.8).radiograph.pixels
    stored: dict[str, Any] = {}
    nets = {"lung": (LungNet(), networks.LUNG_SIDE_PX), "view": (ViewNet(), networks.VIEW_SIDE_PX)}
    for name, (net, side_px) in nets.items():
        net.restore(np.load(ROOT / f"xraycad/networks/weights/{name}_network.npz"))
        image = networks.network_input(pixels, side_px).astype(np.float16)
        with torch.no_grad():
            logits = net(torch.from_numpy(image).float()[None, None])[0]
        stored |= {f"{name}_input": image, name: logits.half().numpy()}
    np.savez_compressed(ROOT / "Testing/samples/torch_outputs.npz", **stored)


if __name__ == "__main__":
    main()
