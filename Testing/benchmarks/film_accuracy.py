"""What PneumoCAD sees in radiographs. These are stand-in tasks, not clinical accuracies."""

import csv
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import film_sets
import numpy as np
from film_sets import Film, is_ill, number, shenzhen, shenzhen_normals
from measuring import PICTURES, few, folder, row
from PIL import Image

from second_simulator import with_large_opacities
from xraycad import pneumo
from xraycad.pneumo.pictures import HEAT_FROM, picture
from xraycad.pneumo.training import PAPER_BASELINE
from xraycad.study.stats.metrics import auc

CODES = ("1/0", "1/1", "1/2", "2/2", "3/3")


def _auc(positives, negatives):
    labels = np.arange(len(positives) + len(negatives)) < len(positives)
    return float(auc(labels, np.concatenate([positives, negatives]).astype(float)))


def index():
    """The opacity index and its heat map, with no model."""
    drawn, found = film_sets.shenzhen_outlines(), {path: pneumo.screen(path) for path in shenzhen()}
    found = {path: one for path, one in found.items() if one.chest}
    normal = [path for path in found if not is_ill(path)]
    nodular = [path for path in found if is_ill(path) and drawn[path.name][0]]
    row("", "odd cases", "even cases", "must reach")
    halves = [
        [
            [found[p].opacity_index for p in paths if number(p) % 2 == odd]
            for paths in (nodular, normal)
        ]
        for odd in (1, 0)
    ]
    row(f"AUC, nodular ({len(nodular)}) against normal", *(_auc(*half) for half in halves), 0.87)
    silicosis = pneumo.screen(folder("XRAYCAD_FILMS") / "Silicosis_simple.jpg")
    normals = {
        "Shenzhen": [found[path].opacity_index for path in normal],
        "NIH": [pneumo.screen(p).opacity_index for p in film_sets.nih(findings="No Finding")],
    }
    row("index of the film of simple silicosis", silicosis.opacity_index)
    for name, indices in normals.items():
        row(
            f"  is above this share of {name} normals",
            _auc([silicosis.opacity_index], indices),
            0.95,
        )
        row("  whose median and 95th percentile are", *np.percentile(indices, [50, 95]))
    _heat(found, drawn, *([p for p in paths if number(p) % 2] for paths in (nodular, normal)))
    shown = [silicosis, *(found[p] for paths in (nodular, normal) for p in islice(cycle(paths), 7))]
    tiles = [np.array(picture(one, 320).resize((340, 320))) for one in shown]
    PICTURES.mkdir(parents=True, exist_ok=True)
    sheet = np.vstack([np.hstack(tiles[n : n + 5]) for n in (0, 5, 10)])
    Image.fromarray(sheet).save(PICTURES / "heat.png")


def _heat(found, drawn, nodular, normal):
    areas, hits, chance = [], [], []
    for path in nodular:
        lungs, heat, truth = found[path].zone_image > 0, found[path].heat_map, drawn[path.name][2]
        if (truth & lungs).any():
            areas.append(_auc(heat[lungs & truth][::7], heat[lungs & ~truth][::7]))
            hits.append(truth.flat[heat.argmax()])
            chance.append(truth[lungs].mean())
    row("heat map: AUC of drawn against other lung", np.nanmean(areas))
    row("  its peak is in an outline; by chance", np.mean(hits), np.mean(chance))
    areas = []
    for n, film in enumerate(film_sets.films(normal[:60])):
        zones = np.random.default_rng(n).permutation(6)[:2] + 1
        heat = pneumo.screen(film.dusted("2/2", "pqrstu"[n % 6], n, zones).radiograph).heat_map
        inside = np.isin(film.zones, zones)
        areas.append(_auc(heat[inside][::7], heat[(film.zones > 0) & ~inside][::7]))
    row("  AUC of two zones with simulated 2/2", np.mean(areas))
    shares = []
    for one in map(found.get, normal):
        zones, coloured = one.zone_image, one.heat_map > HEAT_FROM
        # The hila lie in the inner third of each middle zone.
        right, left = (
            (zones == n).cumsum(1) / (zones == n).sum(1, keepdims=True).clip(1) for n in (2, 5)
        )
        hila = (zones == 2) & (right > 2 / 3) | (zones == 5) & (left < 1 / 3)
        shares.append([coloured[hila].mean(), coloured[(zones > 0) & ~hila].mean()])
    row("  coloured in normals: hila, other lung", *np.mean(shares, axis=0))


def masses():
    """The share of images that are flagged for a large opacity, with no model."""

    def flagged(images):
        return np.mean([bool(s.chest and s.chest.masses.any()) for s in map(pneumo.screen, images)])

    sets = [shenzhen_normals(1)[:60], film_sets.films(film_sets.nih(findings="No Finding"))]
    row("", "Shenzhen, odd", "NIH")
    row("normal", *(flagged(film.radiograph for film in some) for some in sets))
    for diameter_mm, count in few(((15, 1), (25, 1), (40, 1), (55, 2)), 1):

        def ill(n, film, size=(diameter_mm, count)):
            where = film.pixels, film.zones > 0, film.pixel_mm
            return film.like(with_large_opacities(*where, *size, n)[0]).radiograph

        shares = (flagged(map(ill, range(len(some)), some)) for some in sets)
        row(f"{count} simulated mass(es) of {diameter_mm} mm", *shares)
    drawn = film_sets.shenzhen_outlines()
    paths = [path for path in shenzhen(1) if is_ill(path) and drawn[path.name][1]]
    row(f"real consolidation ({len(paths)})", flagged(paths))
    row("the film of complicated silicosis", flagged([folder("XRAYCAD_FILMS") / "silicosis2.jpg"]))


def _held_out(results):
    """By the index of each case that was used."""
    with (results / "held_out.csv").open(encoding="utf-8-sig") as file:
        return {int(r["row"]) - 2: float(r["probability"]) for r in csv.DictReader(file)}


def tuberculosis():
    """Held-out AUC on Shenzhen's tuberculosis labels: a stand-in task, not pneumoconiosis."""
    paths = shenzhen()
    with TemporaryDirectory() as work:
        run = film_sets.trained(work, film_sets.tuberculosis_cases(paths))
        scores = _held_out(Path(work, "default"))
    found, odd = run.validation, [n for n in scores if number(paths[n]) % 2]
    row("", "AUC", "95% from", "to", "must reach")
    row(f"all {found['cases']}", found["auc"], *found["auc_interval"], 0.91)
    row("odd cases", _auc(*([scores[n] for n in odd if is_ill(paths[n]) == ill] for ill in (1, 0))))
    row(PAPER_BASELINE, found["comparisons"][PAPER_BASELINE]["auc"])
    others = [(is_ill(p), pneumo.screen(p, model=run.model)) for p in film_sets.montgomery()]
    by_class = [[s for its, s in others if its == ill and s.score is not None] for ill in (1, 0)]
    area = _auc(*([one.score for one in some] for some in by_class))
    row(f"Montgomery with that model ({sum(map(len, by_class))})", area, "", "", 0.8)
    for name, some in zip(("ill", "normal"), by_class, strict=True):
        findings = [one.finding for one in some]
        counts = map(findings.count, ("above threshold", "below threshold", None))
        row(f"  {name}: above, below, review", *counts)


def opacities():
    """Held-out AUC for simulated opacities on Shenzhen's normals. At 1/0 it must reach 0.85."""
    normals = shenzhen_normals()
    row("", *CODES, "all", "kappa")
    for name, diseased in (("add_opacities", Film.stamped), ("second simulator", Film.dusted)):
        with TemporaryDirectory() as work:
            cases = film_sets.simulated_cases(normals, diseased, CODES)
            found = film_sets.trained(work, cases).validation
        areas = [area for code, *_, area in found["by_profusion"] if code in CODES]
        row(name, *areas, found["auc"], found["profusion"]["weighted_kappa"])
