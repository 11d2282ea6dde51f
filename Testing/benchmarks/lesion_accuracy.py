"""How right a lesion's segmentation, status and change are."""

from collections import Counter
from dataclasses import dataclass

import lesion_sets
import numpy as np
import peers
from lesion_sets import CAVITIES, JAWS, SETS, TUMOURS, WAYS
from measuring import row, tile, worst_twenty

from lesion_cases import dice
from realistic_jaws import OUTCOMES
from xraycad import Volume, periapical
from xraycad.imaging.volume import Mask
from xraycad.periapical.segmentation.prior import RegionalPrior


@dataclass(frozen=True)
class Result:
    """One segmentation against its truth."""

    way: str
    kind: str
    dice: float
    network_dice: float
    expected_dice: float
    volume_error: float
    in_range: bool
    is_ok: bool
    baselines: dict
    picture: np.ndarray


def _picture(lesion, truth, label):
    scan = lesion.scan
    shown = truth.tight() if truth.voxels.any() else lesion.mask
    row_of_most = shown.voxels.sum(axis=(0, 2)).argmax()
    at = round(scan.grid.to_kji(shown.grid.to_lps([0, row_of_most, 0]))[1])
    at = np.clip(at, 0, scan.grid.shape[1] - 1)
    plane = scan.grid.cropped((scan.grid.whole[0], slice(at, at + 1), scan.grid.whole[2]))
    truth, found = (mask.on(plane).voxels[:, 0] for mask in (truth, lesion.mask))
    return tile(scan.voxels[:, at], truth, found, label)


def _network_alone(lesion):
    """The prior's own mask, on the same voxels and within the same sphere."""
    roi = lesion.probability_map.roi
    prior = RegionalPrior.of(roi)
    inside = (prior.by_network > 0) & (roi.distance_mm(prior.box) < roi.seeds.outer_mm)
    return Mask(inside, roi.scan.grid.cropped(prior.box))


def _baselines(case, clicks):
    scan, labels = peers.seeded(case.volume, clicks)
    noise = Volume(np.random.default_rng(0).normal(size=scan.grid.shape), scan.grid)
    masks = {
        "FastGrowCut": Mask(peers.fast_grow_cut(scan, labels), scan.grid),
        "ball": Mask(peers.midway_ball(scan, clicks), scan.grid),
        "paper": periapical.segment_from_seeds(case.volume, clicks, method="paper").mask,
        "on noise": periapical.segment_from_seeds(noise, clicks).mask,
    }
    return {name: dice(mask, case.lesion) for name, mask in masks.items()}


def _results(cases):
    for number, case in enumerate(cases):
        for way, clicks in lesion_sets.ways_to_click(case, number).items():
            lesion = periapical.segment_from_seeds(case.volume, clicks)
            score, (low_mm3, high_mm3) = dice(lesion.mask, case.lesion), lesion.volume_range_mm3
            label = f"{number} {way}: {score:.2f} ({lesion.expected_dice:.2f}) {lesion.status}"
            yield Result(
                way,
                getattr(case, "kind", ""),
                score,
                dice(_network_alone(lesion), case.lesion),
                lesion.expected_dice,
                abs(lesion.volume_mm3 / case.lesion.volume_mm3 - 1),
                low_mm3 <= case.lesion.volume_mm3 <= high_mm3,
                lesion.status == "ok",
                _baselines(case, clicks) if clicks.has_spheres else {},
                _picture(lesion, case.lesion, label),
            )


def _means(results, *names):
    return [float(np.mean([getattr(result, name) for result in results])) for name in names]


def _print_overlap(name, results):
    print(f"\n  {len(results) // len(WAYS)} {name}")
    row("", "default", "network", *results[0].baselines, "share ok", "ok, 25% off", "in range")
    for way in WAYS:
        own = [result for result in results if result.way == way]
        ok = [result.volume_error > 0.25 for result in own if result.is_ok]
        baselines = [
            np.mean([result.baselines[key] for result in own]) if own[0].baselines else ""
            for key in results[0].baselines
        ]
        shares = _means(own, "is_ok", "in_range")
        dices = _means(own, "dice", "network_dice")
        row(way, *dices, *baselines, shares[0], f"{sum(ok)} of {len(ok)}", shares[1])
    for kind in sorted({result.kind for result in results} - {""}):
        own = [result for result in results if result.kind == kind]
        row(f"  {len(own) // len(WAYS)} {kind}, all ways", *_means(own, "dice", "network_dice"))


def _print_calibration(name, results):
    row(f"{name}: expected Dice", "count", "expected", "measured", "in range")
    bins = np.digitize([result.expected_dice for result in results], [0.7, 0.8, 0.85, 0.9, 0.95])
    for n in np.unique(bins):
        own = [result for result, at in zip(results, bins, strict=True) if at == n]
        row("", len(own), *_means(own, "expected_dice", "dice", "in_range"))


def overlap():
    """Dice, status and calibration. Contact sheets of the worst go to build/benchmarks."""
    everything = {}
    for name in SETS:
        everything[name] = results = list(_results(lesion_sets.lesions(name)))
        _print_overlap(name, results)
        worst_twenty(name, ((result.dice, result.picture) for result in results))
    print()
    _print_calibration("Jaws and cavities", everything[JAWS] + everything[CAVITIES])
    _print_calibration("Tumours", [result for name in TUMOURS for result in everything[name]])


def healthy():
    """Clicks where there is no lesion, which must not be `ok`."""
    row("", "sites", "ok, 3 clicks", "ok, 1 click")
    sets = {
        "apices of realistic jaws": lesion_sets.healthy_sites(JAWS),
        "apices of the real CBCT": lesion_sets.healthy_sites(CAVITIES),
        "its sockets, canals and sinuses": lesion_sets.look_alikes(),
    }
    for name, cases in sets.items():
        counts, pictures = [], []
        for number, case in enumerate(cases):
            ways = case.clicks, periapical.Seeds.of(case.clicks.center_lps)
            found = [periapical.segment_from_seeds(case.volume, clicks) for clicks in ways]
            counts.append([lesion.status == "ok" for lesion in found])
            for lesion in found:
                presence = lesion.probability_map.roi.estimate.verdict.presence
                label = f"{number} {getattr(case, 'kind', '')}: {presence:.1f} {lesion.status}"
                pictures.append((-presence, _picture(lesion, case.lesion, label)))
        row(name, len(counts), *np.sum(counts, axis=0))
        worst_twenty(name, pictures)


def follow_up():
    """Two visits, with the patient moved, and with other voxels, gain and noise."""
    for name, outcomes in ((JAWS, OUTCOMES), (CAVITIES, ("unchanged", "smaller", "cap", "healed"))):
        row(name, "median error", "largest")
        for outcome in outcomes:
            errors, findings = [], Counter()
            for first, second, _ in lesion_sets.visits(name, outcome):
                lesion = periapical.segment_from_seeds(first.volume, first.clicks)
                found = periapical.follow_up(lesion, first.volume, second.volume)
                findings[found.finding or "review"] += 1
                if found.finding:
                    true_percent = 100 * (second.lesion.volume_mm3 / first.lesion.volume_mm3 - 1)
                    errors.append(abs(found.change_percent - true_percent))
            row(
                f"  {outcome}", *np.percentile(errors or [np.nan], [50, 100]), f"  {dict(findings)}"
            )
