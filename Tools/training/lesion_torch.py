"""The lesion network in PyTorch. xraycad/periapical/segmentation/network.py applies its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xraycad.periapical.segmentation.network import BLOCKS, CHANNELS
from xraycad.periapical.segmentation.network_input import GREY_CHANNELS, MARK_CHANNELS

_INPUTS = 8 * GREY_CHANNELS + MARK_CHANNELS


def gathered(maps: Tensor) -> Tensor:
    """Half the size, with each block of eight cells in the channels."""
    count, side = len(maps), maps.shape[1] // 2
    blocks = maps.reshape(count, side, 2, side, 2, side, 2, -1).permute(0, 1, 3, 5, 2, 4, 6, 7)
    return blocks.reshape(count, side, side, side, -1)


def scattered(maps: Tensor) -> Tensor:
    """The inverse of `gathered`."""
    count, side = maps.shape[:2]
    blocks = maps.reshape(count, side, side, side, 2, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return blocks.reshape(count, 2 * side, 2 * side, 2 * side, -1)


class Layer(nn.Module):
    """A convolution with batch normalisation, on maps whose channels are last."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.width, count = width, inputs * width**3
        self.weight = nn.Parameter(torch.randn(outputs, count) / count**0.5)
        self.norm = nn.BatchNorm3d(outputs, momentum=0.02)

    def forward(self, maps: Tensor) -> Tensor:
        """The maps before any ReLU."""
        kernel = self.weight.view(len(self.weight), *(self.width,) * 3, -1)
        mixed = functional.conv3d(
            maps.movedim(-1, 1), kernel.movedim(-1, 1), None, 1, self.width // 2
        )
        return self.norm(mixed).movedim(1, -1)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weights and the bias, with the normalisation inside them."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None
        assert variance is not None
        gain = self.norm.weight / torch.sqrt(variance + self.norm.eps)
        return self.weight * gain[:, None], self.norm.bias - mean * gain


class LesionNet(nn.Module):
    """A residual U-Net that segments, and a head that judges that segmentation."""

    def __init__(self) -> None:
        super().__init__()
        layers: dict[str, nn.Module] = {"stem": Layer(_INPUTS, CHANNELS[0], 3)}
        for level, channels in enumerate(CHANNELS):
            for path, counts in BLOCKS.items():
                for n in range(counts[level]):
                    layers[f"{path}{level}_{n}"] = Layer(channels, channels, 3)
            if level:
                layers[f"pool{level}"] = Layer(8 * CHANNELS[level - 1], channels, 1)
                layers[f"lift{level}"] = Layer(channels, 8 * CHANNELS[level - 1], 1)
        layers["mask"] = nn.Linear(CHANNELS[0] + _INPUTS, 8)
        layers["judge"] = nn.Linear(CHANNELS[-1] + 2 * CHANNELS[0] + 2, 96)
        layers["verdict"] = nn.Linear(96, 3)
        self.layers = nn.ModuleDict(layers)
        self.is_lesion = nn.Linear(CHANNELS[0], 1)  # only teaches the head; it is not shipped

    def forward(self, grey: Tensor, marks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the mask in blocks of eight, the verdict, and the teaching logits."""
        inputs = torch.cat([gathered(grey), marks], dim=-1)
        maps, skips = self.layers["stem"](inputs).relu(), []
        for level in range(len(CHANNELS)):
            if level:
                maps = self.layers[f"pool{level}"](gathered(maps)).relu()
            maps = self._blocks(maps, "down", level)
            skips.append(maps)
        for level in reversed(range(len(CHANNELS) - 1)):
            maps = skips[level] + scattered(self.layers[f"lift{level + 1}"](maps))
            maps = self._blocks(maps, "up", level)
        logits = self.layers["mask"](torch.cat([maps, inputs], dim=-1))
        return logits, self._verdict(logits.detach(), maps, skips[-1]), self.is_lesion(maps)

    def _blocks(self, maps: Tensor, path: str, level: int) -> Tensor:
        for n in range(BLOCKS[path][level]):
            maps = maps + self.layers[f"{path}{level}_{n}"](maps).relu()
        return maps

    def _verdict(self, logits: Tensor, maps: Tensor, deepest: Tensor) -> Tensor:
        probability = logits.sigmoid().flatten(1, 3)
        weights = torch.stack([probability.sum(-1), (probability * (1 - probability)).sum(-1)], 1)
        totals = weights.sum(-1) + 1
        pooled = ((weights / totals[..., None]) @ maps.flatten(1, 3)).flatten(1)
        sizes = torch.stack(
            [totals[:, 0].log() / 4 - 2, (totals[:, 1] / totals[:, 0]).log() + 2], 1
        )
        summary = torch.cat([deepest.mean((1, 2, 3)), pooled, sizes], dim=1)
        return self.layers["verdict"](self.layers["judge"](summary).relu())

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
