import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from xraycad import Grid, InputError, Radiograph, read_radiograph
from xraycad.imaging.formats.itk_files import nrrd_bytes
from xraycad.imaging.radiograph_files import read_lung_mask
from xraycad.imaging.volume import Mask
from xraycad.imaging.volume_files import mask_bytes, read_mask
from xraycad.pneumo import screen

LUNGS = np.zeros((48, 64), np.uint8)
LUNGS[8:40, 8:24], LUNGS[16:40, 32:56] = 1, 2
FILM = Radiograph(np.zeros(LUNGS.shape))
CUBES = np.zeros((6, 6, 6, 2), np.uint8)
CUBES[1:3, 1:3, 1:3, 0] = CUBES[2:5, 2:5, 2:5, 1] = 1  # 8 and 27 voxels, which overlap


def segmentation(path, layers, *segments, origin=(0, 0, 0), spacing_mm=1):
    image = sitk.GetImageFromArray(layers, isVector=layers.ndim == 4)
    image.SetOrigin(origin)
    image.SetSpacing([spacing_mm] * 3)
    for n, fields in enumerate(segments):
        for key, value in ({"ID": f"S{n}"} | fields).items():
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    sitk.WriteImage(image, path := path / "a.seg.nrrd", True)
    return path


def test_segments_of_one_name_are_chosen_by_id(tmp_path):
    path = segmentation(tmp_path, CUBES, {"Name": "Cyst"}, {"Name": "Cyst"})
    for name in ("", "Cyst"):
        with pytest.raises(InputError, match=r"S0 \(named Cyst\), S1"):
            read_mask(path, name)
    assert [read_mask(path, name).volume_mm3 for name in ("S0", "S1")] == [8, 27]


def test_a_segment_by_its_label_value_and_layers_without_names(tmp_path):
    named = {"Name": "A", "LabelValue": 3}, {"Name": "B", "LabelValue": 7}
    path = segmentation(tmp_path, (CUBES * np.uint8([3, 7])).max(axis=3), *named)
    assert read_mask(path, 7).volume_mm3 == 27
    with pytest.raises(InputError, match="holds: 1:1, 2:1"):
        read_mask(segmentation(tmp_path, CUBES))


@pytest.mark.parametrize(
    ("colours", "name"),
    [
        ([255, 0, 0], "a.png"),
        ([(70, 0, 90), (250, 230, 40), (30, 140, 140)], "a.png"),
        ([(90, 0, 0), (0, 90, 0), (0, 0, 90)], "a.png"),
        ([(9, 9, 9, 0), (9, 9, 9, 255), (9, 9, 9, 255)], "a.png"),
        ([0, 100, 255], "a.jpg"),
    ],
)
def test_a_lung_mask_in_any_colours(tmp_path, colours, name):
    picture = Image.fromarray(np.uint8(colours)[LUNGS[3:, 3:]])
    picture.save(tmp_path / name, quality=90)
    wrong = (read_lung_mask(tmp_path / name) > 0) != (LUNGS[3:, 3:] > 0)
    assert wrong.sum() <= (8 if name == "a.jpg" else 0)


def test_a_radiograph_is_no_lung_mask(tmp_path, chest):
    Image.fromarray(chest.radiograph.pixels).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match="not a lung mask"):
        read_lung_mask(tmp_path / "a.tif")


def test_cropped_layers_are_placed_by_their_origin(tmp_path):
    layers = np.stack([LUNGS == 1, LUNGS == 2, LUNGS == 0], axis=-1)[None, 8:40, 4:60].astype("u1")
    names = [{"Name": name} for name in ("Right lung", "Segment_2", "Heart")]
    path = segmentation(tmp_path, layers, *names, origin=(2, 4, 9), spacing_mm=0.5)
    assert np.array_equal(read_lung_mask(path, FILM), LUNGS)
    with pytest.raises(InputError, match="lies outside"):
        read_lung_mask(segmentation(tmp_path, layers, *names, origin=(30, 4, 0)), FILM)


def test_a_flipped_mask_on_a_coronal_film(tmp_path):
    grid = Grid.from_axes((48, 1, 64), [[0, 0, -0.3], [0, 1, 0], [0.3, 0, 0]], (10, 20, 30))
    (tmp_path / "film").write_bytes(nrrd_bytes(LUNGS[:, None], grid))
    flipped = Grid.from_axes(grid.shape, [[0, 0, 0.3], [0, 1, 0], [0.3, 0, 0]], (10, 20, 15.9))
    (tmp_path / "mask").write_bytes(nrrd_bytes(LUNGS[::-1, None], flipped))
    film = read_radiograph(tmp_path / "film")
    assert np.array_equal(read_lung_mask(tmp_path / "mask", film), LUNGS)
    assert (film.mirrored, read_radiograph(tmp_path / "mask").mirrored) == (False, True)


def test_a_cropped_segmentation_gives_the_features_of_the_whole_mask(tmp_path, chest):
    lungs = chest.zone_image > 0
    grid = Grid.aligned((1, *lungs.shape), 0.3, (-100, 40, 7))
    path = tmp_path / "a.seg.nrrd"
    path.write_bytes(mask_bytes(Mask(lungs[None], grid).tight(), "Lungs", grid))
    found, expected = (screen(chest.radiograph, lungs=mask) for mask in (path, lungs))
    assert found.features == expected.features != {}
