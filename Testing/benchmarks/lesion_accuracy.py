"""How right a lesion's segmentation, status and change are. No seed here was used for tuning."""

from collections import Counter

import numpy as np
import peers
from measuring import folder, row, tile, worst_twenty

from lesion_cases import blob, dice, sarcomas, two_visits
from xraycad import periapical
from xraycad.imaging.volume import Mask

SEEDS = range(1000, 1060)


def _jaws():
    return (periapical.jaw_phantom(seed, voxel_mm=(0.3, 0.2, 0.4)[seed % 3]) for seed in SEEDS)


def _scores(case):
    scan, labels = peers.seeded(case)
    ours, paper = (
        periapical.segment_from_seeds(case.volume, case.clicks, method=name)
        for name in ("default", "paper")
    )
    baselines = peers.fast_grow_cut(scan, labels), peers.midway_ball(scan, case.clicks)
    masks = ours.mask, paper.mask, *(Mask(flags, scan.grid) for flags in baselines)
    scores = [dice(mask, case.lesion) for mask in masks]
    truth, found = (mask.on(scan.grid).voxels for mask in (case.lesion, ours.mask))
    worst = (truth != found).sum(axis=(1, 2)).argmax()
    picture = tile(scan.voxels[worst], truth[worst], found[worst], f"{scores[0]:.2f} {ours.status}")
    return [*scores, ours.status == "ok"], picture


def overlap():
    """Mean Dice from three clicks. Contact sheets of the worst go to build/benchmarks."""
    row("", "default", "paper", "FastGrowCut", "midway ball", "share ok")
    kinds = {
        "jaws": _jaws,
        "blobs": lambda: map(blob, SEEDS),
        "sarcomas": lambda: sarcomas(folder("XRAYCAD_DATA")),
    }
    for kind, cases in kinds.items():
        scores, pictures = zip(*map(_scores, cases()), strict=True)
        scores = np.array(scores, float)
        row(f"{len(scores)} {kind}", *scores.mean(axis=0))
        row("  the worst", *scores.min(axis=0)[:4])
        worst_twenty(kind, zip(scores[:, 0], pictures, strict=True))


def stability():
    """Change of volume on the jaws, with the centre off by 10% of the radius and radii by 20%."""
    rng, changes = np.random.default_rng(0), {"default": [], "paper": []}
    for jaw in _jaws():
        toward = rng.normal(size=3)
        toward *= 0.1 * np.cbrt(jaw.lesion.volume_mm3 * 3 / 4 / np.pi) / np.linalg.norm(toward)
        tries = jaw.clicks, jaw.clicks.perturbed(toward, *rng.choice([0.8, 1.2], 2))
        for method, found in changes.items():
            first, second = (
                periapical.segment_from_seeds(jaw.volume, c, method=method) for c in tries
            )
            found.append(100 * abs(second.volume_mm3 / first.volume_mm3 - 1))
    row("", "median %", "90th centile")
    for method, found in changes.items():
        row(method, *np.percentile(found, [50, 90]))


def healthy():
    """Clicks in jaws with no lesion, which must not be `ok`."""
    jaws = (periapical.jaw_phantom(seed, lesion_scale=0) for seed in SEEDS)
    statuses = Counter(
        str(periapical.segment_from_seeds(jaw.volume, jaw.clicks).status) for jaw in jaws
    )
    row(f"{len(SEEDS)} jaws", dict(statuses))


def follow_up():
    """Jaws moved by up to 10 mm and 15 degrees, with other voxels, gain and noise."""
    everything = []
    row("size of the lesion", "median error", "largest")
    for n, scale in enumerate((0, 0.5, 0.7, 0.85, 1, 1.15)):
        errors, findings = [], Counter()
        for seed in SEEDS[10 * n : 10 * n + 10]:
            first, second, _ = two_visits(seed, scale)
            lesion = periapical.segment_from_seeds(first.volume, first.clicks)
            found = periapical.follow_up(lesion, first.volume, second.volume)
            findings[found.finding or "review"] += 1
            if found.finding:
                true_percent = 100 * (second.lesion.volume_mm3 / first.lesion.volume_mm3 - 1)
                errors.append(abs(found.change_percent - true_percent))
        everything += errors if scale else []
        row(f"x {scale}", *np.percentile(errors or [np.nan], [50, 100]), f"  {dict(findings)}")
    row("all but the healed, in points", np.median(everything), max(everything))
