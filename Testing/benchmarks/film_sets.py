"""The real radiographs of the benchmarks, and studies made from them."""

import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import amount, few, folder
from PIL import Image, ImageDraw

from second_simulator import with_small_opacities
from xraycad import Radiograph, pneumo, read_radiograph
from xraycad.study.io.tables import write_csv

_NODULAR = ("Clustered_Nodule", "Miliary")
_SHENZHEN_SIDE_PX = 3000  # of the originals, roughly: the outlines do not state each image's size


class Film(NamedTuple):
    pixels: np.ndarray
    pixel_mm: float
    zones: np.ndarray

    @classmethod
    def of(cls, radiograph):
        """None if no lungs are found."""
        found = pneumo.screen(radiograph)
        return found.chest and cls(
            radiograph.pixels, found.chest.pixel_size_mm[1], found.zone_image
        )

    def like(self, pixels):
        """Other grey values, stored as this film is."""
        top = 255 if self.pixels.dtype == np.uint8 else 4095
        return self._replace(pixels=pixels.round().clip(0, top).astype(self.pixels.dtype))

    def stamped(self, code, size, seed):
        """With the opacities of `add_opacities`."""
        where = self.pixels, self.zones, self.pixel_mm
        return self.like(pneumo.add_opacities(*where, profusion=code, size=size, seed=seed))

    def dusted(self, code, size, seed, zones=range(1, 7)):
        """With the opacities of the second simulator."""
        if code == "0/0":
            return self
        where = self.pixels, np.isin(self.zones, zones), self.pixel_mm
        return self.like(with_small_opacities(*where, code, size, seed))

    @property
    def radiograph(self):
        return Radiograph(self.pixels, (self.pixel_mm,) * 2, "the benchmark")


def number(path):
    return int(path.stem.split("_")[1])


def is_ill(path):
    return path.stem.endswith("1")


def shenzhen(parity=None):
    """Choices are made on the even case numbers, so the odd ones give the final figures."""
    paths = sorted(folder("XRAYCAD_NLM").glob("cxr/CHNCXR_*"))
    paths = [path for path in paths if parity in (None, number(path) % 2)]
    return paths[:: amount(1, len(paths) // 40)]


def shenzhen_normals(parity=None):
    return films(path for path in shenzhen(parity) if not is_ill(path))


def montgomery():
    paths = sorted(folder("XRAYCAD_NLM").glob("cxr/MCUCXR_*"))
    return paths[:: amount(1, 30)]


def nih(view="PA", findings=None):
    root = folder("XRAYCAD_DATA") / "nih_chest"
    with (root / "images.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["view"] == view]
    return few((root / row["file"] for row in rows if findings in (None, row["findings"])), 20)


def films(paths):
    return [film for path in paths if (film := Film.of(read_radiograph(path)))]


def shenzhen_outlines():
    """By file name: whether it is nodular, whether it has consolidation, and all that is drawn."""
    drawn = {}
    listing = folder("XRAYCAD_FILMS") / "Annotations_AllinOne_json.json"
    for entry in json.loads(listing.read_text()).values():
        picture, kinds = Image.new("1", (512, 512)), ""
        for region in entry["regions"]:
            shape, kinds = region["shape_attributes"], kinds + " ".join(region["region_attributes"])
            if len(shape.get("all_points_x", ())) > 2:
                points = np.column_stack([shape["all_points_x"], shape["all_points_y"]])
                ImageDraw.Draw(picture).polygon(
                    (points * 512 / _SHENZHEN_SIDE_PX).ravel().tolist(), 1
                )
        is_nodular = any(kind in kinds for kind in _NODULAR)
        drawn[entry["filename"]] = is_nodular, "Consolidation" in kinds, np.array(picture)
    return drawn


def dense_chests():
    """Each image, the lungs as radiologists drew them, and those without the heart."""
    root, parts = folder("XRAYCAD_DENSE"), {}
    with (root / "structure.csv").open(encoding="utf-8-sig") as file:
        for part in csv.DictReader(file):
            parts.setdefault(part["Filename"], []).append(part)
    for name in few(sorted(parts), 2):
        image = read_radiograph(root / "images" / name)
        masks = {kind: Image.new("1", image.pixels.shape[::-1]) for kind in ("lung", "cardio")}
        for part in parts[name]:
            for kind in (kind for kind in masks if kind in part["Template Name"].lower()):
                drawn = np.array(Image.open(root / part["Mask"]).convert("RGBA"))
                inside = Image.fromarray((drawn[..., 3] > 0) & drawn[..., :3].any(axis=2))
                masks[kind].paste(1, (int(float(part["Left"])), int(float(part["Top"]))), inside)
        lungs, heart = map(np.array, masks.values())
        yield image, lungs, lungs & ~heart


def trained(work, cases, method="default"):
    """Train on (image, patient, reading), where an image is a path or a `Film`."""
    work, rows = Path(work), []
    work.mkdir(exist_ok=True)
    for image, patient, reading in cases:
        rows.append({"image": image, "patient": patient, "reading": reading})
        if isinstance(image, Film):
            rows[-1]["image"] = work / f"{len(rows)}.png"
            Image.fromarray(image.pixels).save(rows[-1]["image"], compress_level=1)
    write_csv(work / "cases.csv", list(rows[0]), rows)
    return pneumo.train(work / "cases.csv", work / method, pneumo.Options(method))


def tuberculosis_cases(paths):
    return [(path, path.stem, "yes" if is_ill(path) else "no") for path in paths]


def simulated_cases(normals, diseased, codes):
    """Each film as it is, and with opacities of one profusion and size."""
    for n, film in enumerate(normals):
        code, size = codes[n % len(codes)], "pqrstu"[n // len(codes) % 6]
        yield film, n, "ILO 0/0"
        yield diseased(film, code, size, n), n, f"ILO {code}"
