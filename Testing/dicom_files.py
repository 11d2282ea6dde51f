"""DICOM files as scanners write them."""

import numpy as np
from pydicom import Dataset, uid

PATIENT = "Secret^Name"


def dataset(pixels, photometric="MONOCHROME2", **fields):
    ds = Dataset()
    ds.SOPClassUID, ds.Modality = uid.DigitalXRayImageStorageForPresentation, "DX"
    ds.PatientName, ds.PatientBirthDate, ds.Manufacturer = PATIENT, "19510203", "Maker"
    ds.StudyInstanceUID, ds.SeriesInstanceUID = "1.2.3", "1.2.3.4"
    ds.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8 * pixels.itemsize)
    ds.update(fields)
    return ds


def write(path, pixels, photometric="MONOCHROME2", **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset(pixels, photometric, **fields).save_as(path, enforce_file_format=True)
    return path


def write_slices(folder, voxels, heights_mm=None, prefix="I", each=None, **fields):
    """A CT series without extensions, whose names do not follow its order."""
    heights_mm = 0.2 * np.arange(len(voxels)) if heights_mm is None else heights_mm
    common = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "PixelSpacing": [0.2, 0.2]}
    common["ImageOrientationPatient"] = [1, 0, 0, 0, 1, 0]
    return [
        write(
            folder / f"{prefix}{37 * n % 1009}",
            pixels,
            ImagePositionPatient=[0, 0, round(float(height), 4)],
            **common | fields | (each(n) if each else {}),
        )
        for n, (pixels, height) in enumerate(zip(voxels, heights_mm, strict=True))
    ]


def write_jaw(folder, jaw, gain=1, **fields):
    """A phantom as a series. Returns one of the files, and the centre of the lesion in them."""
    grid, voxels = jaw.volume.grid, (gain * jaw.volume.voxels).astype(np.int16)
    size_mm = round(grid.finest_mm, 4)
    fields = {"PixelSpacing": [size_mm] * 2, "Manufacturer": jaw.volume.scanner} | fields
    file, *_ = write_slices(folder, voxels, size_mm * np.arange(len(voxels)), **fields)
    return file, size_mm * grid.to_kji(jaw.clicks.center_lps)[::-1]


def replace_bytes(paths, old, new):
    """Put into files what pydicom refuses to write."""
    assert len(old) == len(new)
    for path in paths:
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new))


def code(value, meaning=""):
    """A code sequence of one item."""
    item = Dataset()
    item.CodeValue, item.CodeMeaning = value, meaning
    return [item]
