"""Train the lesion network. Needs PyTorch; Docs/lesion-network.md has the data and the time.

python Tools/training/train_lesion_network.py --tumours DIR
"""

import argparse
import os
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from fitting import DEVICE, Fitting, add_run_options
from lesion_simulator.examples import examples
from lesion_simulator.fields import Subject
from lesion_simulator.real_tumours import KINDS, as_subject, read_tumours
from lesion_torch import LesionNet
from torch_layers import gathered
from xraycad.output import writing

WEIGHTS = Path(__file__).parents[2] / "xraycad/networks/weights/lesion_network.npz"
STEPS, BATCH = 10_000, 6
_USES_PER_SUBJECT, _FIRST_SUBJECTS, _KEPT_BATCHES = 18, 80, 400
_LOSS_WEIGHTS = (1, 1, 0.15, 0.6, 0.3, 0.02)
_cross_entropy = functional.binary_cross_entropy_with_logits


class Subjects(Dataset[list[Tensor]]):
    """The examples of each new subject."""

    def __init__(self, numbers: range, tumours: list[list[Subject]]) -> None:
        self.numbers, self.tumours = numbers, tumours

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> list[Tensor]:
        found = examples(np.random.default_rng([2015, self.numbers[index]]), self.tumours)
        grey, marks, truth, size = (
            torch.from_numpy(np.stack(column))
            for column in zip(*(vars(example).values() for example in found), strict=True)
        )
        return [grey.half(), marks.half(), (255 * truth).round().byte()[..., None], size.float()]


class RecentExamples:
    """The latest examples. Each is used several times, so that simulating costs little."""

    def __init__(self, capacity: int, device: str) -> None:
        self.capacity, self.device, self.count = capacity, device, 0
        self.columns: list[Tensor] = []

    def add(self, new: list[Tensor]) -> None:
        """Keep these examples instead of the oldest."""
        if not self.columns:
            self.columns = [
                torch.empty((self.capacity, *part.shape[1:]), dtype=part.dtype, device=self.device)
                for part in new
            ]
        places = torch.arange(self.count, self.count + len(new[0]), device=self.device)
        for column, part in zip(self.columns, new, strict=True):
            column[places % self.capacity] = part.to(self.device)
        self.count += len(places)

    def batch(self, size: int, rng: np.random.Generator) -> list[Tensor]:
        """Random examples, under one of the 48 symmetries of a cube."""
        chosen = torch.randint(min(self.count, self.capacity), (size,), device=self.device)
        *cubes, sizes = (column[chosen] for column in self.columns)
        order, flips = (
            (1 + rng.permutation(3)).tolist(),
            [n for n in (1, 2, 3) if rng.random() < 0.5],
        )
        return [*(cube.flip(flips).permute(0, *order, 4) for cube in cubes), sizes]


def losses(net: LesionNet, grey: Tensor, marks: Tensor, truth: Tensor, size: Tensor) -> Tensor:
    """The losses of the mask, its Dice, the teaching map, and the three parts of the verdict."""
    logits, verdict, teaching = net(grey.float(), marks.float())
    truth, cells = gathered(truth) / 255, (1, 2, 3, 4)
    covered, has_lesion = (marks[..., :1] > 0).float(), (size > 0).float()
    # After a click on healthy tissue, no mask is right or wrong. In a follow-up, none is right.
    is_follow_up = marks[..., 7].amax((1, 2, 3)).gt(0).float()
    weight = torch.maximum(has_lesion, 0.3 * is_follow_up)
    probability, true_cells = logits.sigmoid() * covered, truth.sum(cells)
    # Per cell of lesion, so that a thin cap counts as much as a large cyst.
    per_cell = 1 / (true_cells + 600)
    mask_loss = (_cross_entropy(logits, truth, reduction="none") * covered).sum(cells) * per_cell
    squares = (probability.square() + truth.square()).sum(cells)
    dice_loss = 1 - 2 * (probability * truth).sum(cells) / (squares + 1)
    is_lesion = truth.mean(-1, keepdim=True)
    teaching_loss = _cross_entropy(teaching, is_lesion, reduction="none").sum(cells) * 8 / 3000

    found, whole = (probability > 0.5).float(), (truth > 0.5).float()
    missed = (size - true_cells).clamp(min=0)
    dice = 2 * (found * whole).sum(cells) / ((found + whole).sum(cells) + missed + 1)
    log_error = torch.log((found.sum(cells) + 1) / (size + 1)).abs().clamp(0.005, 1.5)
    presence, expected_dice, log_spread = verdict.unbind(1)
    parts = [
        weight * mask_loss,
        has_lesion * dice_loss,
        teaching_loss,
        _cross_entropy(presence, has_lesion, reduction="none"),
        has_lesion * _cross_entropy(expected_dice, dice, reduction="none"),
        has_lesion * (log_spread + log_error / log_spread.clamp(min=-6).exp()),  # Laplace
    ]
    return torch.stack(parts).mean(1)


def train(tumours: list[list[Subject]], steps: int, batch: int, checkpoint: Path) -> LesionNet:
    """Learn from a stream of new subjects, and return the moving average of the weights."""
    torch.manual_seed(0)
    net, rng = LesionNet().to(DEVICE), np.random.default_rng(0)
    fitting = Fitting(net, steps, checkpoint, rate=2e-3)
    steps_per_subject = max(1, _USES_PER_SUBJECT // batch)
    numbers = range(fitting.done // steps_per_subject, _FIRST_SUBJECTS + steps // steps_per_subject)
    workers = (os.cpu_count() or 1) * 3 // 4
    stream = iter(DataLoader(Subjects(numbers, tumours), None, num_workers=workers))
    recent = RecentExamples(_KEPT_BATCHES * batch, DEVICE)
    for new in islice(stream, _FIRST_SUBJECTS):
        recent.add(new)
    for step in range(fitting.done + 1, steps + 1):
        if step % steps_per_subject == 0:
            recent.add(next(stream))
        fitting.step(losses(net, *recent.batch(batch, rng)), _LOSS_WEIGHTS)
    return fitting.average.module


def main() -> None:
    """Train, and replace the shipped weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tumours", type=Path, required=True, help="the folder of real tumours")
    parser.add_argument("--batch", type=int, default=BATCH)
    add_run_options(parser, STEPS, "build/lesion-network.pt", WEIGHTS)
    options = parser.parse_args()
    tumours = [
        [as_subject(*pair) for pair in read_tumours(options.tumours, kind, "train")]
        for kind in KINDS
    ]
    if not all(tumours):
        parser.error(f"{options.tumours} lacks some tumours. See Docs/lesion-network.md.")
    net = train(tumours, options.steps, options.batch, options.checkpoint)
    with writing(options.out) as draft:
        np.savez_compressed(draft, **net.stored())
    options.checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
