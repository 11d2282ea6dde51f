"""The layers of xraycad/networks/runner.py in PyTorch, and their export."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def gathered(maps: Tensor) -> Tensor:
    """Half the size, with each block of four or eight cells in the channels."""
    halves = [size // 2 for size in maps.shape[1:-1]]
    blocks = maps.reshape(len(maps), *(size for half in halves for size in (half, 2)), -1)
    axes = list(range(1, blocks.ndim - 1))
    return blocks.permute(0, *axes[::2], *axes[1::2], -1).reshape(len(maps), *halves, -1)


class Layer(nn.Module):
    """A convolution with batch normalisation, on maps whose channels are last."""

    def __init__(self, inputs: int, outputs: int, width: int, axes: int = 3) -> None:
        super().__init__()
        self.window, count = (width,) * axes, inputs * width**axes
        self.weight = nn.Parameter(torch.randn(outputs, count) / count**0.5)
        self.norm = (nn.BatchNorm3d if axes == 3 else nn.BatchNorm2d)(outputs, momentum=0.02)

    def forward(self, maps: Tensor) -> Tensor:
        """The maps before any ReLU."""
        kernel = self.weight.view(len(self.weight), *self.window, -1)
        convolve = functional.conv3d if len(self.window) == 3 else functional.conv2d
        mixed = convolve(maps.movedim(-1, 1), kernel.movedim(-1, 1), None, 1, self.window[0] // 2)
        return self.norm(mixed).movedim(1, -1)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weights and the bias, with the normalisation inside them."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None
        assert variance is not None
        gain = self.norm.weight / torch.sqrt(variance + self.norm.eps)
        return self.weight * gain[:, None], self.norm.bias - mean * gain


class ShippedNet(nn.Module):
    """A network whose `layers` are stored in an .npz file."""

    layers: nn.ModuleDict

    def stored(self) -> dict[str, Any]:
        """The arrays of the .npz file."""
        arrays: dict[str, Tensor] = {}
        for name, layer in self.layers.items():
            weight, bias = layer.folded() if isinstance(layer, Layer) else layer.parameters()
            arrays |= {f"{name}.weight": weight.T, f"{name}.bias": bias}
        return {key: np.ascontiguousarray(a.detach().half().cpu()) for key, a in arrays.items()}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """The inverse of `stored`, for applying the network."""
        self.eval()
        for name, layer in self.layers.items():
            weight, bias = (torch.tensor(arrays[f"{name}.{part}"]) for part in ("weight", "bias"))
            state = {"weight": weight.T, "norm.bias" if isinstance(layer, Layer) else "bias": bias}
            layer.load_state_dict(state, strict=False)
