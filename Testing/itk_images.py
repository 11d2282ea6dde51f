"""Scans as SimpleITK images, so that the tests can write files as other programs do."""

import SimpleITK as sitk


def to_itk(voxels, grid):
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.kji_to_lps[:3, 3].tolist())
    image.SetDirection((grid.kji_to_lps[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    return image
