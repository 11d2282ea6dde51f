"""Real tumours with their clinicians' masks. Docs/lesion-network.md says where they come from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from lesion_simulator.fields import Subject, log_uniform, smooth_noise
from xraycad.imaging.grid import Grid
from xraycad.imaging.separable import axes_of, resampled
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import read_mask, read_volume

KINDS = "CT", "MR_T1", "PET", "nodule"
_MOST_VOXELS = 64  # along an axis


def use_of(patient: int) -> str:
    """Odd patients give the final figures. Of the even ones, some are kept for calibration."""
    if patient % 2:
        return "test"
    return "train" if patient % 10 else "calibration"


def read_tumours(folder: Path, kind: str, use: str) -> Iterator[tuple[Volume, Mask]]:
    """The scans and masks of one kind that are meant for this use."""
    if kind == "nodule":
        paths = sorted(folder.glob("VOIs/image/LIDC-IDRI-*.nii.gz"))
        files = [(int(p.name[10:14]), p, p.parents[1] / "nodule_mask" / p.name) for p in paths]
    else:
        paths = sorted(folder.glob(f"nifti/STS_*/{kind}_image.nii.gz"))
        files = [(int(p.parent.name[4:]), p, p.with_name(f"{kind}_mask.nii.gz")) for p in paths]
    for patient, scan_path, mask_path in files:
        if use_of(patient) != use:
            continue
        mask = read_mask(mask_path)
        # A smaller mask has too few voxels for two spheres.
        if mask.voxels.sum() >= 100 and mask.grid.shape[0] >= 3:
            volume = read_volume(scan_path)
            yield volume.cropped(volume.grid.whole), mask.on(volume.grid)


def as_subject(volume: Volume, mask: Mask) -> Subject:
    """The surroundings of a tumour, on few enough voxels to vary them quickly."""
    corners = mask.tight().grid.corners_lps()
    scan = volume.cropped(
        volume.grid.box_around(corners, 0.6 * float(np.ptp(corners, axis=0).max()))
    )
    shape = np.minimum(scan.grid.shape, _MOST_VOXELS)
    voxel_mm = (scan.grid.spacing_mm * scan.grid.shape / shape)[::-1]
    grid = Grid.aligned(tuple(shape), voxel_mm, -(shape[::-1] - 1) / 2 * voxel_mm)
    axes = axes_of(scan.grid, scan.grid.corners_lps().mean(axis=0)), axes_of(grid, (0, 0, 0))
    grey, share = (
        resampled(values.astype(np.float32), *axes)
        for values in (scan.voxels, mask.on(scan.grid).voxels)
    )
    return Subject(grey, grid, share > 0.5)


def varied(subject: Subject, rng: np.random.Generator) -> tuple[Subject, Volume]:
    """The tumour turned and stretched, with other contrast and noise; and that as a scan."""
    grid, turn = subject.grid, np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([0, 0, rng.uniform(-0.8, 0.8)]).as_matrix()
    turn[0, 1] += rng.uniform(-0.2, 0.2)
    grey, share, seen = (
        grid.resample(values.astype(np.float32), grid.moved(turn), order=1)
        for values in (subject.grey, subject.lesion, np.ones(grid.shape))
    )
    grey = np.where(seen > 0.99, grey, subject.grey)
    lesion = np.where(seen > 0.99, share > 0.5, subject.lesion)
    grey -= np.median(subject.grey[subject.lesion])
    contrast = float(np.percentile(np.abs(grey), 70))
    grey *= np.where(grey > 0, log_uniform(rng, 0.6, 1.6), 1).astype(np.float32)
    grey += contrast * rng.uniform(0, 0.2) * smooth_noise(rng, grid.shape, [12] * 3)
    grey += contrast * log_uniform(rng, 0.01, 0.25) * smooth_noise(rng, grid.shape, [0.5] * 3)
    sizes = [log_uniform(rng, 0.8, 1.25) for _ in range(3)] * np.array(log_uniform(rng, 0.6, 1.5))
    grid = grid.moved(np.diag([*sizes, 1]))
    return Subject(grey, grid, lesion), Volume(-grey if rng.random() < 0.1 else grey, grid)
