"""The opacity network in PyTorch. xraycad/pneumo/features/opacity_network.py applies it."""

from torch import Tensor, nn

from torch_layers import Layer, ShippedNet, gathered
from xraycad.pneumo.features.opacity_network import BLOCKS, CHANNELS, DEFECTS, PATTERNS, SIGNS


class OpacityNet(ShippedNet):
    """A residual encoder with a narrow last layer."""

    def __init__(self) -> None:
        super().__init__()
        layers: dict[str, nn.Module] = {"stem": Layer(4, CHANNELS[0], 3, axes=2)}
        for level, channels in enumerate(CHANNELS):
            if level:
                layers[f"pool{level}"] = Layer(4 * CHANNELS[level - 1], channels, 1, axes=2)
            for n in range(BLOCKS[level]):
                layers[f"block{level}_{n}"] = Layer(channels, channels, 3, axes=2)
        layers["patterns"] = Layer(CHANNELS[-1], PATTERNS, 1, axes=2)
        layers["signs"] = nn.Linear(PATTERNS, len(SIGNS))
        layers["defects"] = nn.Linear(CHANNELS[-1], len(DEFECTS))
        self.layers = nn.ModuleDict(layers)
        self.shadow = nn.Linear(CHANNELS[1], 4)  # only teaches the early layers; it is not shipped

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fields of `Cells`, and the shadow of the disease alone in blocks of four."""
        maps, levels = self.layers["stem"](gathered(images[..., None])).relu(), []
        for level, count in enumerate(BLOCKS):
            if level:
                maps = self.layers[f"pool{level}"](gathered(maps)).relu()
            for n in range(count):
                maps = maps + self.layers[f"block{level}_{n}"](maps).relu()
            levels.append(maps)
        patterns = self.layers["patterns"](maps).relu()
        signs, defects = self.layers["signs"](patterns), self.layers["defects"](maps)
        return patterns, signs, defects, self.shadow(levels[1])
