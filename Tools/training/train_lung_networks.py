"""Train the lung or the view network. Needs PyTorch; Docs/lung-networks.md has the data.

python Tools/training/train_lung_networks.py lung --montgomery DIR --unlabelled FILE...
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch.nn import functional

from film_simulator.fields import Picture, resized
from film_simulator.films import clear_names
from lung_augmentation import Case, impostor, vary
from lung_torch import LungNet, ViewNet
from xraycad.networks.runner import FIRST_LUNG_NETWORK, Weights, load_weights
from xraycad.output import writing
from xraycad.pneumo.lungs import networks
from xraycad.pneumo.lungs.zones import lungs_of
from xraycad.pneumo.phantom import chest_phantom
from xraycad.pneumo.readings.ilo import OPACITY_SIZES_MM, PROFUSIONS

SOURCE_SIDE_PX = 160
_cross_entropy = functional.binary_cross_entropy_with_logits


def read_grey(path: Path) -> Picture:
    """A PNG as a 0..1 square."""
    return resized(np.asarray(Image.open(path).convert("L"), np.float32) / 255, SOURCE_SIDE_PX)


def montgomery_cases(folder: Path) -> list[Case]:
    """Only Montgomery's files are read, so Shenzhen may lie in the same folder."""
    cases = []
    for path in sorted((folder / "cxr").glob("MCUCXR_*.png")):
        pieces, _ = ndimage.label(
            np.asarray(Image.open(folder / "masks" / path.name).convert("L")) > 127
        )
        two_largest = 1 + np.argsort(np.bincount(pieces.ravel())[1:])[-2:]
        lungs = sorted(
            (pieces == piece for piece in two_largest), key=lambda m: m.nonzero()[1].mean()
        )
        cases.append(Case(read_grey(path), _soft(lungs), is_clear=path.stem.endswith("0")))
    return cases


def phantom_cases(count: int, rng: np.random.Generator) -> list[Case]:
    """Phantoms at every profusion, from seeds that no test or benchmark uses."""
    cases = []
    for seed in range(900_000, 900_000 + count):
        profusion, size = rng.choice(PROFUSIONS), rng.choice(list(OPACITY_SIZES_MM))
        phantom = chest_phantom(seed, profusion=profusion, size=size, pixel_size_mm=0.8)
        image = resized(phantom.radiograph.pixels.astype(np.float32) / 4095, SOURCE_SIDE_PX)
        lungs = _soft([lungs_of(phantom.zone_image) == side for side in (1, 2)])
        cases.append(Case(image, lungs, is_clear=True))
    return cases


def _soft(masks: list[Picture]) -> Picture:
    return np.stack([resized(m.astype(np.float32), SOURCE_SIDE_PX).clip(0, 1) for m in masks])


def model_labelled(unlabelled: list[Case], weights: Weights) -> list[Case]:
    """Label images with the mean of six views, and keep those on which the views agree."""
    cases = []
    for image, _, is_clear in unlabelled:
        views = []
        for margin in (0, 8, 16):
            for step in (1, -1):
                framed = np.pad(image[:, ::step], margin, mode="edge")
                ranks = networks.network_input(framed, networks.LUNG_SIDE_PX)
                logits = networks.lung_logits(ranks, weights)[0][:2]
                inner = slice(margin, margin + SOURCE_SIDE_PX)
                views.append(
                    [resized(m, len(framed))[inner, inner][:, ::step] for m in logits[::step]]
                )
        found = np.array(views) > 0
        if found.all(axis=0).sum() > 0.8 * found.any(axis=0).sum():
            cases.append(Case(image, _soft(list(np.mean(views, axis=0) > 0)), is_clear))
    return cases


def fit(
    net: LungNet | ViewNet, loss_of_batch: Callable[[int], torch.Tensor], steps: int, out: Path
) -> None:
    """AdamW on a one-cycle schedule; the weights are written as it goes."""
    net.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 3e-3, total_steps=steps, pct_start=0.1
    )
    recent = []
    for step in range(steps):
        loss = loss_of_batch(step)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent.append(loss.item())
        if step % 200 == 199 or step == steps - 1:
            with writing(out) as draft:
                np.savez_compressed(draft, **net.export())
            print(f"step {step + 1} of {steps}: loss {np.mean(recent[-200:]):.4f}", flush=True)


def train_lungs(
    labelled: list[Case], unlabelled: list[Case], steps: int, rng: np.random.Generator, out: Path
) -> None:
    """Go on from the first lung network, which also labels the lungs of the unlabelled images."""
    net, side_px, first = LungNet(), networks.LUNG_SIDE_PX, load_weights(FIRST_LUNG_NETWORK)
    extra = model_labelled(unlabelled, first)
    print(f"{len(extra)} of {len(unlabelled)} images model-labelled", flush=True)
    # Few come from ill lungs, because the first network is least reliable there.
    pools = {5: labelled, 6: [c for c in extra if c.is_clear], 1: [c for c in extra if not c[2]]}

    def batch() -> list[torch.Tensor]:
        cases = [p[rng.integers(len(p))] for n, p in pools.items() if p for _ in range(n)]
        images, *labels = zip(*(vary(case, rng, side_px) for case in cases), strict=True)
        inputs = [networks.network_input(image, side_px)[None] for image in images]
        return [torch.from_numpy(np.array(column, np.float32)) for column in (inputs, *labels)]

    def loss_of_batch(_: int) -> torch.Tensor:
        images, truth, masses, is_known, is_mirrored = batch()
        logits, mirrored = (output.float() for output in net.train()(images))
        found, found_masses = logits[:, :2].sigmoid(), logits[:, 2].sigmoid() * is_known
        dice = (2 * (found * truth).sum((2, 3)) + 1) / ((found + truth).sum((2, 3)) + 1)
        mass_dice = (2 * (found_masses * masses).sum() + 1) / ((found_masses + masses).sum() + 1)
        lung_loss = 2 * _cross_entropy(logits[:, :2], truth) + 1 - dice.mean()
        mass_loss = 4 * _cross_entropy(logits[:, 2], masses, is_known) + 0.2 * (1 - mass_dice)
        return lung_loss + mass_loss + 0.03 * _cross_entropy(mirrored, 0.01 + 0.98 * is_mirrored)

    net.restore(first)
    net.unfold(torch.cat([batch()[0] for _ in range(8)]))
    fit(net, loss_of_batch, steps, out)


def train_views(
    labelled: list[Case], unlabelled: list[Case], steps: int, rng: np.random.Generator, out: Path
) -> None:
    """Upright chests are turned and inverted at random; impostors make the ninth class."""
    net, side_px = ViewNet(), networks.VIEW_SIDE_PX
    pool = [
        Case(resized(image, 80), np.stack([resized(lung, 80) for lung in lungs]))
        for image, lungs, _ in labelled + unlabelled
    ]

    def example() -> tuple[Picture, int]:
        case, view = pool[rng.integers(len(pool))], int(rng.integers(8))
        real = rng.random() < 0.65
        image = vary(case, rng, side_px).image if real else impostor(case.image, rng, side_px)
        image = np.rot90(networks.network_input(image, side_px), view % 4) * (-1 if view > 3 else 1)
        return image, view if real else networks.NOT_A_FRONTAL_CHEST

    def loss_of_batch(_: int) -> torch.Tensor:
        images, classes = zip(*(example() for _ in range(32)), strict=True)
        logits = net.train()(torch.from_numpy(np.stack(images))[:, None])
        return functional.cross_entropy(logits, torch.tensor(classes), label_smoothing=0.01)

    fit(net, loss_of_batch, steps, out)


def main() -> None:
    """Train one network and write it into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["lung", "view"])
    parser.add_argument("--montgomery", type=Path, required=True, help="holds cxr/ and masks/")
    parser.add_argument("--unlabelled", type=Path, nargs="*", default=[], help="upright chests")
    parser.add_argument("--steps", type=int, help="default: 9000 for lung, 5000 for view")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[2] / "xraycad/networks/weights"
    )
    parser.add_argument("--bfloat16", action="store_true", help="quicker where the CPU has it")
    options = parser.parse_args()
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    labelled = montgomery_cases(options.montgomery) + phantom_cases(20, rng)
    train, steps = (train_lungs, 9000) if options.network == "lung" else (train_views, 5000)
    unknown, clear = np.zeros((2, SOURCE_SIDE_PX, SOURCE_SIDE_PX), np.float32), clear_names()
    unlabelled = [Case(read_grey(path), unknown, path.stem in clear) for path in options.unlabelled]
    out = options.out / f"{options.network}_network.npz"
    with torch.autocast("cpu", enabled=options.bfloat16, cache_enabled=False):
        train(labelled, unlabelled, options.steps or steps, rng, out)


if __name__ == "__main__":
    main()
