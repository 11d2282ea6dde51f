"""Lung segmentation, the technical check and speed."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import film_sets
import numpy as np
import pywt
from measuring import few, folder, row, tile, timed, worst_twenty
from PIL import Image

from dicom_files import write
from xraycad import Radiograph, pneumo, read_radiograph
from xraycad.pneumo.pipeline import acquisition_of


def _dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def lungs():
    """Lung Dice on Shenzhen. A failed image scores 0; the worst go to build/benchmarks."""
    paths, scores, pictures, statuses = film_sets.shenzhen(), [], [], Counter()
    for path in paths:
        image = read_radiograph(path)
        mask = next(path.parents[1].glob(f"masks/{path.stem}*"))
        truth = np.array(Image.open(mask).convert("L")) > 127
        both = [pneumo.screen(image, method=method) for method in ("default", "paper")]
        found = [s.zone_image > 0 if s.chest else np.zeros_like(truth) for s in both]
        scores.append([_dice(one, truth) for one in found])
        label = f"{path.stem} {scores[-1][0]:.2f} {both[0].status}"
        pictures.append(tile(image.pixels, truth, found[0], label))
        statuses[str(both[0].status)] += 1
    scores, odd = np.array(scores), np.array([film_sets.number(path) % 2 == 1 for path in paths])
    ill = np.array([path.stem.endswith("1") for path in paths])
    row("", "default", "paper")
    for name, among in (("all", odd | ~odd), ("odd: never tuned on", odd), ("tuberculosis", ill)):
        row(f"{name} ({among.sum()})", *scores[among].mean(axis=0))
    row("share under 0.85", *(scores < 0.85).mean(axis=0))
    row("statuses", dict(statuses))
    worst_twenty("lungs", zip(scores[:, 0], pictures, strict=True))


def dense():
    """Lung Dice in dense disease. The radiologists drew the lung behind the heart too."""
    scores, pictures = [], []
    for image, drawn, visible in film_sets.dense_chests():
        zones = pneumo.screen(image).zone_image
        found = np.zeros_like(drawn) if zones is None else zones > 0
        scores.append([_dice(found, drawn), _dice(found, visible)])
        pictures.append((scores[-1][1], tile(image.pixels, visible, found, f"{scores[-1][1]:.2f}")))
    row("", "as drawn", "without heart")
    row(f"all ({len(scores)})", *np.mean(scores, axis=0))
    worst_twenty("dense", pictures)


def check():
    """The technical check on real radiographs, as they are and turned or inverted."""
    sets = {f"NIH {view}": film_sets.nih(view) for view in ("PA", "AP")}
    sets["Hannover"] = few(sorted((folder("XRAYCAD_DATA") / "hannover_chest").glob("*g")), 2)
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
    """A 2900 x 3000 DICOM file to its score, beside PyWavelets' transform. Must reach 0.8."""
    with TemporaryDirectory() as work:
        path = write(Path(work, "a.dcm"), pixels := full_size(0), PixelSpacing=[0.143, 0.143])
        demo, found = pneumo.PneumoModel.load("demo"), pneumo.screen(path, model="demo")
        # Only the time counts here, so the model is made to accept this image.
        known = {"groups": (acquisition_of(read_radiograph(path), found.chest),)}
        known["novelty"] = replace(demo.novelty, limit=np.inf)
        models = {
            "the demonstration model": demo,
            "working pixels of 0.3 mm": replace(demo, working_pixel_mm=0.3),
            "working pixels of 0.2 mm": replace(demo, working_pixel_mm=0.2),
            "0.3 mm, with three processed copies": replace(
                demo, working_pixel_mm=0.3, sway=np.inf, threshold=1e-9, **known
            ),
        }
        times_s = [timed(partial(pneumo.screen, path, model=m), 11)[0] for m in models.values()]
        assert pneumo.screen(path, model=[*models.values()][-1]).finding
    as_floats = pixels.astype(float)
    peer_s, _ = timed(lambda: pywt.wavedec2(as_floats, "db7", level=7), 11)
    for name, ours_s in zip(models, times_s, strict=True):
        row(name, ours_s, f"{ours_s / peer_s:.2f} of it")
    row("pywt.wavedec2", peer_s)
