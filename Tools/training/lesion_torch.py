"""The lesion network in PyTorch. xraycad/periapical/segmentation/network.py applies its weights."""

import torch
from torch import Tensor, nn

from torch_layers import Layer, ShippedNet, gathered
from xraycad.periapical.segmentation.network import BLOCKS, CHANNELS
from xraycad.periapical.segmentation.network_input import GREY_CHANNELS, MARK_CHANNELS

_INPUTS = 8 * GREY_CHANNELS + MARK_CHANNELS


def scattered(maps: Tensor) -> Tensor:
    """The inverse of `gathered`."""
    count, side = maps.shape[:2]
    blocks = maps.reshape(count, side, side, side, 2, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return blocks.reshape(count, 2 * side, 2 * side, 2 * side, -1)


class LesionNet(ShippedNet):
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
