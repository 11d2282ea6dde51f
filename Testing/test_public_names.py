"""What a script can rely on: exported names, their docstrings, paths and error kinds."""

import dataclasses
import inspect
import pickle
import re

import numpy as np
import pytest
from PIL import Image

import xraycad
from xraycad import ErrorKind, Grid, InputError, Mask, Volume, periapical, pneumo
from xraycad.imaging.radiograph_files import write_dicom
from xraycad.imaging.volume_files import mask_bytes

EXPORTED = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (xraycad, periapical, pneumo)
    for name in package.__all__
}
FUNCTIONS = [name for name, value in EXPORTED.items() if inspect.isfunction(value)]
DATA_CLASSES = [name for name, value in EXPORTED.items() if dataclasses.is_dataclass(value)]


def described_in(docstring):
    return set(re.findall(r"^    (\w+): ", docstring, re.MULTILINE))


def test_the_names_that_scripts_need_are_exported():
    assert {"Mask", "read_mask", "Sheet", "Workers"} <= set(xraycad.__all__) <= set(dir(xraycad))
    assert "xraycad.periapical.segment" in FUNCTIONS
    with pytest.raises(AttributeError, match="absent"):
        xraycad.absent  # noqa: B018


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_every_argument_and_its_result(name):
    docstring = inspect.getdoc(EXPORTED[name])
    assert set(inspect.signature(EXPORTED[name]).parameters) <= described_in(docstring)
    assert "\nReturns:\n" in docstring


@pytest.mark.parametrize("name", DATA_CLASSES)
def test_a_class_describes_every_field(name):
    docstrings = "\n".join(map(inspect.getdoc, EXPORTED[name].__mro__))
    assert {field.name for field in dataclasses.fields(EXPORTED[name])} <= described_in(docstrings)


def test_a_path_serves_for_a_scan_a_mask_or_seeds(jaw, tmp_path):
    cells = periapical.simulation.write_case(tmp_path, "jaw", jaw)
    scan, points, mask = tmp_path / cells["scan"], tmp_path / cells["points"], tmp_path / "a.nrrd"
    mask.write_bytes(mask_bytes(jaw.lesion))
    clicks = jaw.clicks
    expected = periapical.segment_from_seeds(jaw.volume, clicks)
    for lesion in (
        periapical.segment(str(scan), clicks.center_lps, clicks.inner_mm, clicks.outer_mm),
        periapical.segment_from_seeds(scan, points),
    ):
        assert lesion.features == expected.features
    measured = periapical.measure(jaw.volume, jaw.lesion)
    assert periapical.measure(scan, mask).features == measured.features
    assert periapical.agree(mask, jaw.lesion).dice == 1
    assert periapical.Seeds.around(mask).outer_mm == pytest.approx(clicks.outer_mm, rel=0.01)
    later = periapical.follow_up(expected, scan, scan, later_mask=mask)
    assert later.later_volume_mm3 == pytest.approx(jaw.lesion.volume_mm3)


def test_a_path_serves_for_a_radiograph_or_its_zones(chest, tmp_path):
    write_dicom(image := tmp_path / "a.dcm", chest.radiograph)
    Image.fromarray(chest.zone_image).save(zones := tmp_path / "zones.png")
    expected = pneumo.add_opacities(chest.radiograph.pixels, chest.zone_image, 0.3, zones=["LL"])
    assert np.array_equal(pneumo.add_opacities(image, zones, 0.3, zones=["LL"]), expected)


def damaged(folder):
    """Its name holds the words of other errors, which must not decide the kind."""
    path = folder / "no voxel size, outside the limit.nrrd"
    path.write_bytes(b"NRRD0004\ntype: short\ndimension: 3\n")
    return path


UNIFORM = Volume(np.broadcast_to(0, (900,) * 3), Grid.aligned((900,) * 3, 0.1))
FAR_AWAY = Mask(np.ones((3, 3, 3), bool), Grid.aligned((3, 3, 3), 1, (500, 0, 0)))
ERRORS = [
    (ErrorKind.MISSING_FILE, lambda folder: xraycad.read_volume(folder / "damaged.nrrd")),
    (ErrorKind.DAMAGED_FILE, lambda folder: xraycad.read_volume(damaged(folder))),
    (ErrorKind.OUTSIDE_SCAN, lambda _: periapical.segment(UNIFORM, (-9, 0, 0), 1, 3)),
    (ErrorKind.OUTSIDE_SCAN, lambda _: periapical.measure(UNIFORM, FAR_AWAY)),
    (ErrorKind.INVALID_RADII, lambda _: periapical.segment(UNIFORM, (45, 45, 45), 3, 1)),
    (ErrorKind.TOO_LARGE, lambda _: periapical.segment(UNIFORM, (45, 45, 45), 1, 40)),
    (ErrorKind.UNIFORM_IMAGE, lambda _: periapical.segment(UNIFORM, (45, 45, 45), 1, 3)),
]


@pytest.mark.parametrize(("kind", "cause"), ERRORS)
def test_an_error_has_a_kind_also_after_it_crosses_processes(kind, cause, tmp_path):
    with pytest.raises(InputError) as raised:
        cause(tmp_path)
    assert pickle.loads(pickle.dumps(raised.value)).kind is kind
