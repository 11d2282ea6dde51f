"""Lung segmentation, the technical check, speed and the stand-in tasks."""

import csv
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pywt
from measuring import folder, row, tile, timed, worst_twenty
from PIL import Image

from dicom_files import write
from xraycad import Radiograph, pneumo, read_radiograph
from xraycad.pneumo.training import PAPER_BASELINE
from xraycad.study.io.tables import write_csv


def _shenzhen():
    return sorted(folder("XRAYCAD_NLM").glob("cxr/CHNCXR_*"))


def _number(path):
    return int(path.stem.split("_")[1])


def lungs():
    """Lung Dice on Shenzhen. A failed image scores 0; the worst go to build/benchmarks."""
    paths, scores, pictures, statuses = _shenzhen(), [], [], Counter()
    for path in paths:
        image = read_radiograph(path)
        mask = next(path.parents[1].glob(f"masks/{path.stem}*"))
        truth = np.array(Image.open(mask).convert("L")) > 127
        both = [pneumo.screen(image, method=method) for method in ("default", "paper")]
        found = [s.zone_image > 0 if s.chest else np.zeros_like(truth) for s in both]
        scores.append([2 * (f & truth).sum() / (f.sum() + truth.sum()) for f in found])
        label = f"{path.stem} {scores[-1][0]:.2f} {both[0].status}"
        pictures.append(tile(image.pixels, truth, found[0], label))
        statuses[str(both[0].status)] += 1
    scores, odd = np.array(scores), np.array([_number(path) % 2 == 1 for path in paths])
    ill = np.array([path.stem.endswith("1") for path in paths])
    row("", "default", "paper")
    for name, among in (("all", odd | ~odd), ("odd: never tuned on", odd), ("tuberculosis", ill)):
        row(f"{name} ({among.sum()})", *scores[among].mean(axis=0))
    row("share under 0.85", *(scores < 0.85).mean(axis=0))
    row("statuses", dict(statuses))
    worst_twenty("lungs", zip(scores[:, 0], pictures, strict=True))


def check():
    """The technical check on real radiographs, as they are and turned or inverted."""
    nih = folder("XRAYCAD_DATA") / "nih_chest"
    with next(nih.glob("*.csv")).open() as file:
        listed = list(csv.DictReader(file))
    sets = {f"NIH {v}": [nih / r["file"] for r in listed if r["view"] == v] for v in ("PA", "AP")}
    sets["Hannover"] = sorted(nih.with_name("hannover_chest").glob("*g"))
    for name, paths in sets.items():
        statuses, posed = Counter(), 0
        for n, path in enumerate(paths):
            statuses[str(pneumo.screen(image := read_radiograph(path)).status)] += 1
            turns, inverted = n % 4, n // 4 % 2 == 1
            pixels = np.rot90(
                image.pixels.max() - image.pixels if inverted else image.pixels, turns
            )
            chest = pneumo.screen(Radiograph(pixels)).chest
            posed += bool(
                chest
                and (chest.orientation.quarter_turns, chest.orientation.inverted)
                == (turns, inverted)
            )
        row(f"{name} ({len(paths)})", f"{dict(statuses)}; pose right in {posed}")


def full_size(seed):
    """2900 x 3000 pixels of 0.143 mm, with noise of their own."""
    source = pneumo.chest_phantom(seed, profusion="1/1").radiograph
    grey = Image.fromarray(source.pixels.astype(np.float32)).resize((3000, 2900))
    noise = np.random.default_rng(seed).normal(0, 10, (2900, 3000))
    return (np.array(grey) + noise).clip(0, 4095).astype(np.uint16)


def speed():
    """A 2900 x 3000 DICOM file to its score, beside PyWavelets' transform alone."""
    with TemporaryDirectory() as work:
        path = write(Path(work, "a.dcm"), pixels := full_size(0), PixelSpacing=[0.143, 0.143])
        ours_s, found = timed(lambda: pneumo.screen(path, model="demo"), 11)
    assert found.score is not None
    as_floats = pixels.astype(float)
    peer_s, _ = timed(lambda: pywt.wavedec2(as_floats, "db7", level=7), 11)
    row("XRayCAD", ours_s, f"{ours_s / peer_s:.2f} of it")
    row("pywt.wavedec2", peer_s)


def _trained(work, rows, method="default"):
    write_csv(sheet := Path(work, "cases.csv"), ["image", "patient", "reading"], rows)
    return pneumo.train(sheet, Path(work, method), pneumo.Options(method)).validation


def tuberculosis():
    """Held-out AUC on Shenzhen's tuberculosis labels: a stand-in task, not pneumoconiosis."""
    rows = [
        {"image": path, "patient": path.stem, "reading": ("no", "yes")[int(path.stem[-1])]}
        for path in _shenzhen()
    ]
    with TemporaryDirectory() as work:
        default, paper = (_trained(work, rows, method) for method in ("default", "paper"))
    row("", "AUC", "95% from", "to", "images")
    for name, found in (("default", default), ("--method paper", paper)):
        row(name, found["auc"], *found["auc_interval"], found["cases"])
    baseline = default["comparisons"][PAPER_BASELINE]
    row(PAPER_BASELINE, baseline["auc"], f"p = {baseline['p']:.4f}")


def opacities():
    """Held-out AUC for simulated opacities on Shenzhen's normals, each also used unchanged."""
    rows, codes = [], ("1/0", "1/1", "1/2", "2/2", "3/3")
    with TemporaryDirectory() as work:
        for n, path in enumerate(p for p in _shenzhen() if p.stem.endswith("0")):
            found = pneumo.screen(image := read_radiograph(path))
            size = "pqrstu"[n // len(codes) % 6]
            for code in ("0/0", codes[n % len(codes)]) if found.chest else ():
                pixels = pneumo.add_opacities(
                    *(image.pixels, found.zone_image, found.chest.pixel_size_mm[0]),
                    profusion=code,
                    size=size,
                    seed=n,
                )
                file = Path(work, f"{len(rows)}.png")
                Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(file)
                rows.append({"image": file, "patient": n, "reading": f"ILO {code}"})
        found = _trained(work, rows)
    row(f"all {found['cases']} images", found["auc"], *found["auc_interval"])
    for name, *cells in found["by_profusion"]:
        row(name, *cells)
