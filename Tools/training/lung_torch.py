"""The networks of `xraycad.pneumo.lungs.networks` in PyTorch, and their export to NumPy."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from xraycad.pneumo.lungs.networks import LUNG_SIDE_PX, NOT_A_FRONTAL_CHEST, VIEW_SIDE_PX

_LUNG_WIDTHS = (24, 40, 64, 96, 128)


class _Encoder(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.depth = len(widths)
        self.layers = nn.ModuleDict()
        for level, (before, after) in enumerate(pairwise((4, *widths))):
            self.layers[f"down{level}a"] = _block(before, after)
            self.layers[f"down{level}b"] = _block(after, after)

    def encode(self, images: torch.Tensor) -> list[torch.Tensor]:
        maps = functional.pixel_unshuffle(images, 2).contiguous(memory_format=torch.channels_last)
        levels = []
        for level in range(self.depth):
            maps = functional.max_pool2d(maps, 2) if level else maps
            maps = self.layers[f"down{level}b"](self.layers[f"down{level}a"](maps))
            levels.append(maps)
        return levels

    def export(self) -> dict[str, Any]:
        """Each layer as an (inputs, outputs) matrix and a bias."""
        stored = {}
        for name, block in self.eval().layers.items():
            layer = nn.utils.fuse_conv_bn_eval(*block[:2]) if name[:2] in ("do", "up") else block
            weight = layer.weight.permute(0, 2, 3, 1) if layer.weight.ndim == 4 else layer.weight
            stored[f"{name}.weight"] = weight.flatten(1).T.detach().half().numpy().copy()
            stored[f"{name}.bias"] = layer.bias.detach().half().numpy()
        return stored

    def restore(self, stored: Mapping[str, NDArray[np.floating]]) -> None:
        """The inverse of `export`. A layer that `stored` lacks stays as it is."""
        for name, block in self.eval().layers.items():
            if f"{name}.weight" not in stored:
                continue
            layer, shifted = block[:2] if isinstance(block, nn.Sequential) else (block, block)
            weight = torch.tensor(stored[f"{name}.weight"]).float().T
            if layer.weight.ndim == 4:
                weight = weight.reshape(len(weight), *layer.kernel_size, -1).permute(0, 3, 1, 2)
            layer.weight.data[:] = weight
            shifted.bias.data[:] = torch.tensor(stored[f"{name}.bias"])

    @torch.no_grad()
    def unfold(self, images: torch.Tensor) -> None:
        """After `restore`, give each normalisation its statistics, so that training can go on."""

        def adopt(norm: Any, inputs: tuple[torch.Tensor]) -> None:
            norm.running_var[:], norm.running_mean[:] = torch.var_mean(inputs[0], (0, 2, 3))
            norm.weight[:] = torch.sqrt(norm.running_var + norm.eps)
            norm.bias += norm.running_mean

        norms = [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]
        hooks = [norm.register_forward_pre_hook(adopt) for norm in norms]
        self.eval()(images)
        for hook in hooks:
            hook.remove()


class LungNet(_Encoder):
    """A U-Net with added, not concatenated, skips."""

    def __init__(self, widths: tuple[int, ...] = _LUNG_WIDTHS) -> None:
        super().__init__(widths)
        for level, (fine, coarse) in enumerate(pairwise(widths)):
            self.layers[f"narrow{level}"] = nn.Conv2d(coarse, fine, 1)
            self.layers[f"up{level}"] = _block(fine, fine)
        self.layers["head"] = nn.Conv2d(widths[0], 8, 1)

    def decode(self, levels: list[torch.Tensor]) -> torch.Tensor:
        """The maps at half the size of the image."""
        maps = levels[-1]
        for level in reversed(range(len(levels) - 1)):
            maps = functional.interpolate(self.layers[f"narrow{level}"](maps), scale_factor=2)
            maps = self.layers[f"up{level}"](maps + levels[level])
        return maps

    def forward(self, images: torch.Tensor) -> Any:
        """(n, 1, rows, columns) to the two lungs' log-odds."""
        return functional.pixel_shuffle(self.layers["head"](self.decode(self.encode(images))), 2)


class SurveyNet(LungNet):
    """The lung network with two more outputs. It outlines the lungs only to keep learning."""

    def __init__(self) -> None:
        super().__init__()
        finest, deepest = _LUNG_WIDTHS[0], _LUNG_WIDTHS[-1]
        self.layers["up_masses"] = _block(finest, finest // 2)
        self.layers["masses"] = nn.Conv2d(finest // 2, 4, 1)
        self.layers["mirrored"] = nn.Linear((LUNG_SIDE_PX >> self.depth) ** 2 * deepest, 1)

    def forward(self, images: torch.Tensor) -> Any:
        """The log-odds of the two lungs, of large opacities, and of a mirrored image."""
        levels = self.encode(images)
        maps = self.decode(levels)
        lungs, masses = (
            self.layers["head"](maps),
            self.layers["masses"](self.layers["up_masses"](maps)),
        )
        mirrored = self.layers["mirrored"](levels[-1].permute(0, 2, 3, 1).flatten(1))[:, 0]
        return (
            functional.pixel_shuffle(lungs, 2),
            functional.pixel_shuffle(masses, 2)[:, 0],
            mirrored,
        )


class ViewNet(_Encoder):
    """Quarter turn and polarity of a frontal chest, or none of them."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 48, 64)) -> None:
        super().__init__(widths)
        cells = (VIEW_SIDE_PX >> len(widths)) ** 2
        self.layers["head"] = nn.Linear(cells * widths[-1], NOT_A_FRONTAL_CHEST + 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(n, 1, rows, columns) to the classes' logits."""
        return self.layers["head"](self.encode(images)[-1].permute(0, 2, 3, 1).flatten(1))


def _block(before: int, after: int) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))
