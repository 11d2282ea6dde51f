"""Train the lung, survey or view network. Needs PyTorch; Docs/lung-networks.md has the data.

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
from lung_torch import LungNet, SurveyNet, ViewNet
from xraycad.networks.runner import LUNG_NETWORK, Weights, load_weights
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
                logits = networks.lung_logits(ranks, weights)
                inner = slice(margin, margin + SOURCE_SIDE_PX)
                views.append(
                    [resized(m, len(framed))[inner, inner][:, ::step] for m in logits[::step]]
                )
        found = np.array(views) > 0
        if found.all(axis=0).sum() > 0.8 * found.any(axis=0).sum():
            cases.append(Case(image, _soft(list(np.mean(views, axis=0) > 0)), is_clear))
    print(f"{len(cases)} of {len(unlabelled)} images model-labelled", flush=True)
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


def _batch(cases: list[Case], rng: np.random.Generator) -> list[torch.Tensor]:
    """The fields of `Example`, with the images as the networks take them."""
    side_px = networks.LUNG_SIDE_PX
    images, *labels = zip(*(vary(case, rng, side_px) for case in cases), strict=True)
    inputs = [networks.network_input(image, side_px)[None] for image in images]
    return [torch.from_numpy(np.array(column, np.float32)) for column in (inputs, *labels)]


def _lung_loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    found = logits.sigmoid()
    dice = (2 * (found * truth).sum((2, 3)) + 1) / ((found + truth).sum((2, 3)) + 1)
    return 2 * _cross_entropy(logits, truth) + 1 - dice.mean()


def train_lungs(
    labelled: list[Case], unlabelled: list[Case], steps: int, rng: np.random.Generator, out: Path
) -> None:
    """Cross-entropy plus Dice. The unlabelled images join half way, model-labelled."""
    net = LungNet()
    extra: list[Case] = []

    def loss_of_batch(step: int) -> torch.Tensor:
        if step in (steps // 2, 3 * steps // 4):
            extra[:] = model_labelled(unlabelled, net.export())
        pool = labelled + extra
        images, truth, *_ = _batch([pool[int(i)] for i in rng.integers(len(pool), size=12)], rng)
        return _lung_loss(net.train()(images).float(), truth)

    fit(net, loss_of_batch, steps, out)


def train_survey(
    labelled: list[Case], unlabelled: list[Case], steps: int, rng: np.random.Generator, out: Path
) -> None:
    """Go on from the lung network, which also labels the lungs of the unlabelled images."""
    net, start = SurveyNet(), load_weights(LUNG_NETWORK)
    extra = model_labelled(unlabelled, start)
    # Few come from ill lungs, because nobody has marked the large opacities in those.
    clear, ill = ([case for case in extra if case.is_clear == kind] for kind in (True, False))
    pools = [pool for pool in [labelled] * 5 + [clear] * 6 + [ill] if pool]

    def batch() -> list[torch.Tensor]:
        return _batch([pool[rng.integers(len(pool))] for pool in pools], rng)

    def loss_of_batch(_: int) -> torch.Tensor:
        images, truth, masses, is_known, is_mirrored = batch()
        lungs, logits, mirrored = (output.float() for output in net.train()(images))
        found = logits.sigmoid() * is_known
        dice = (2 * (found * masses).sum() + 1) / ((found + masses).sum() + 1)
        mass_loss = 4 * _cross_entropy(logits, masses, is_known) + 0.2 * (1 - dice)
        mirror_loss = 0.03 * _cross_entropy(mirrored, 0.01 + 0.98 * is_mirrored)
        return _lung_loss(lungs, truth) + mass_loss + mirror_loss

    net.restore(start)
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


_TRAININGS = {
    "lung": (train_lungs, 11000),
    "survey": (train_survey, 6000),
    "view": (train_views, 5000),
}


def main() -> None:
    """Train one network and write it into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=list(_TRAININGS))
    parser.add_argument("--montgomery", type=Path, required=True, help="holds cxr/ and masks/")
    parser.add_argument("--unlabelled", type=Path, nargs="*", default=[], help="upright chests")
    parser.add_argument("--steps", type=int, help="the default depends on the network")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[2] / "xraycad/networks/weights"
    )
    parser.add_argument("--bfloat16", action="store_true", help="quicker where the CPU has it")
    options = parser.parse_args()
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    labelled = montgomery_cases(options.montgomery) + phantom_cases(20, rng)
    train, steps = _TRAININGS[options.network]
    unknown, clear = np.zeros((2, SOURCE_SIDE_PX, SOURCE_SIDE_PX), np.float32), clear_names()
    unlabelled = [Case(read_grey(path), unknown, path.stem in clear) for path in options.unlabelled]
    out = options.out / f"{options.network}_network.npz"
    with torch.autocast("cpu", enabled=options.bfloat16, cache_enabled=False):
        train(labelled, unlabelled, options.steps or steps, rng, out)


if __name__ == "__main__":
    main()
