"""Train the opacity network. Needs PyTorch; Docs/opacity-network.md has the data and the time.

python Tools/training/train_opacity_network.py --nih DIR
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from film_simulator.films import Film, training_films, training_radiographs
from film_simulator.patches import patch_of
from fitting import DEVICE, Fitting, add_run_options
from opacity_torch import OpacityNet
from torch_layers import gathered
from xraycad.imaging.resize import resized
from xraycad.networks.runner import Maps, Weights
from xraycad.output import writing
from xraycad.pneumo.features.opacities import USUAL, look_at
from xraycad.pneumo.features.opacity_network import GRADE_STEPS
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.chest import find_chest

WEIGHTS = Path(__file__).parents[2] / "xraycad/networks/weights/opacity_network.npz"
STEPS, BATCH = 25_000, 5
_USUAL_SHAPE = (20, 20)
_RATE = 4e-3
_LOSS_WEIGHTS = (1, 0.4, 0.3, 0.04, 0.6, 4, 0.5)


class Batches(Dataset[list[Tensor]]):
    """New patches for each step."""

    def __init__(self, numbers: range, batch: int, films: list[Film]) -> None:
        self.numbers, self.batch, self.films = numbers, batch, films

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> list[Tensor]:
        rng = np.random.default_rng([2014, self.numbers[index]])
        chosen = rng.integers(len(self.films), size=self.batch)
        patches = [patch_of(self.films[n], rng) for n in chosen]
        return [torch.from_numpy(np.stack(column)) for column in zip(*patches, strict=True)]


def losses(net: OpacityNet, batch: list[Tensor]) -> Tensor:
    """The losses, in the order of their weights. Outputs are (patches, 3, rows, columns, n)."""
    images, is_diseased, has_defect, lungs, *labels, kind = batch
    outputs = (output.unflatten(0, (-1, 3)) for output in net(images.flatten(0, 1)))
    patterns, signs, defects, found_shadow = outputs
    lungs, is_diseased = lungs[:, None, :, :, None], is_diseased[..., None, None, None]
    grades, dense, shadow = (is_diseased * label[:, None, :, :, None] for label in labels)
    shadow = gathered(shadow.flatten(0, 1)).unflatten(0, (-1, 3))
    steps, (irregular, size) = len(GRADE_STEPS), kind.T[..., None, None, None, None].unbind()
    is_fit = 1 - has_defect.amax(-1)[..., None, None, None]
    counted = lungs * is_fit
    # A mass is not free of disease, but neither does it show small opacities.
    graded = counted * (dense < 0.05)
    above = torch.sigmoid(3 * (grades - grades.new_tensor(GRADE_STEPS)) - 3 * (grades == 0))

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum() / (weights.expand_as(values).sum() + 1)

    def pooled(values: Tensor) -> Tensor:
        return (values * lungs).sum((2, 3), True) / (lungs.sum((2, 3), True) + 1e-3)

    # Zones are judged by means over many cells, so a patch's mean must also give the answer.
    is_even = (pooled(grades) - grades).abs().amax((2, 3), True) < 0.5
    whole = is_fit * is_even * (pooled(dense) == 0)
    visible = counted * (grades > 2.5)
    summary = torch.cat([3 * torch.log(pooled(patterns) + 0.1), pooled(signs[..., :steps])], -1)
    twin = torch.lerp(summary[:, 0], summary[:, 1], is_diseased[:, 2])
    parts = [
        mean(_cross_entropy(signs[..., :steps], above), graded),
        mean(_cross_entropy(1.5 * pooled(signs[..., :2]), pooled(above[..., :2])), whole),
        mean(_cross_entropy(signs[..., steps, None], dense), counted),
        mean(_cross_entropy(signs[..., -2:-1], irregular) + (signs[..., -1:] - size) ** 2, visible),
        mean(functional.smooth_l1_loss(summary[:, 2], twin, reduction="none"), is_fit[:, 2]),
        mean((found_shadow - shadow) ** 2, is_fit),
        mean(_cross_entropy(defects, has_defect[:, :, None, None]), lungs),
    ]
    return torch.stack(parts)


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, truth.expand_as(logits), reduction="none"
    )


def usual_log_odds(stored: Weights, nih: Path) -> Maps:
    """How much more the network suspects some parts of clear lungs than others."""
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    sums = np.zeros((2, *_USUAL_SHAPE), np.float32)
    for radiograph in training_radiographs(nih):
        cells, shares = look_at(LungWindow.of(radiograph.pixels, find_chest(radiograph)), weights)
        lungs = shares.sum(axis=0)
        sums += [resized(maps, _USUAL_SHAPE) for maps in (cells.signs[..., 1] * lungs, lungs)]
    total, count = sums
    return np.asarray((total - count * total.sum() / count.sum()) / (count + 1), np.float16)


def main() -> None:
    """Train, and replace the shipped weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nih", type=Path, required=True, help="the folder of NIH images")
    parser.add_argument("--batch", type=int, default=BATCH, help="patches in each step")
    parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) * 7 // 8)
    add_run_options(parser, STEPS, "build/opacity-network.pt", WEIGHTS)
    options = parser.parse_args()
    torch.manual_seed(0)
    net = OpacityNet().to(DEVICE)
    fitting = Fitting(net, options.steps, options.checkpoint, _RATE)
    numbers = range(fitting.done, options.steps)
    batches = Batches(numbers, options.batch, training_films(options.nih))
    for batch in DataLoader(batches, None, num_workers=options.workers):
        fitting.step(losses(net, [part.to(DEVICE) for part in batch]), _LOSS_WEIGHTS)
    stored = fitting.average.module.stored()
    with writing(options.out) as draft:
        np.savez_compressed(draft, **stored | {USUAL: usual_log_odds(stored, options.nih)})
    options.checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
