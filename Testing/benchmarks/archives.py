"""Large series, large batches, lost processes and input past the limits."""

import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pydicom
import SimpleITK as sitk
from chests import full_size
from measuring import COMMAND, amount, folder, in_process, row

from dicom_files import write
from xraycad import pneumo, read_volume
from xraycad.pneumo import batch as pneumo_batch
from xraycad.study.batch.runner import Workers
from xraycad.study.batch.store import Outcome

_READ_ALL = """
import sys, SimpleITK as sitk
sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(sys.argv[1]))
"""


def series():
    """One lesion's sphere of 8 mm from the 841-slice Carestream series, as whole processes."""
    slices = folder("XRAYCAD_SERIES")
    grid = read_volume(slices).grid
    center = ",".join(map(str, grid.to_lps(np.multiply(grid.shape, 0.5))))
    with TemporaryDirectory() as out:
        clicks = f"--center={center}", "--inner", 2, "--outer", 8
        ours = in_process(*COMMAND, "periapical", "segment", slices, *clicks, "--out", out)
    peer = in_process(sys.executable, "-c", _READ_ALL, slices)
    row("", "seconds", "peak MB")
    row("xraycad periapical segment", ours[0], round(ours[1]))
    row("SimpleITK reading it", peer[0], round(peer[1]))
    row("our share", f"1/{peer[0] / ours[0]:.1f}", f"1/{peer[1] / ours[1]:.1f}")
    _check_gaps(slices)


def _check_gaps(slices):
    """Each slice beside a gap lies where its own header says, with its own pixels."""
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in slices.iterdir()]
    headers.sort(key=lambda header: float(header.ImagePositionPatient[2]))
    steps_mm = np.diff([float(header.ImagePositionPatient[2]) for header in headers])
    volume = read_volume(slices)
    for gap in np.flatnonzero(steps_mm > 1.5 * np.median(steps_mm)):
        for header in headers[gap : gap + 2]:
            place = volume.grid.to_kji(np.array(header.ImagePositionPatient, float))
            ours = volume.source[(slice(k := round(place[0]), k + 1), *volume.grid.whole[1:])]
            theirs = sitk.GetArrayFromImage(sitk.ReadImage(header.filename))
            off = f"{np.abs(place - (k, 0, 0)).max():.3f} voxels"
            row(f"slice {k}, beside a gap: off by; same pixels", off, (ours == theirs).all())


def _archive(work, count):
    """Full-size radiographs. Ten differ, and the other files are links to those."""
    (images := Path(work, str(count))).mkdir()
    for n in range(count):
        if n < 10:
            write(images / f"{n}.dcm", full_size(n), PixelSpacing=[0.143, 0.143])
        else:
            (images / f"{n}.dcm").hardlink_to(images / f"{n % 10}.dcm")
    return images


def _screen(images, out, *more):
    return [*COMMAND, "pneumo", "screen", images, "--out", out, "--model", "demo", *more]


def batch():
    """`xraycad pneumo screen` on 2900 x 3000 DICOM files."""
    row("", "seconds", "images/s", "peak MB")
    with TemporaryDirectory() as work:
        for count in amount((10, 50, 500), (2,)):
            images = _archive(work, count)
            for jobs in (1, 2):
                words = _screen(images, Path(work, f"{count}-{jobs}"), "--jobs", jobs)
                time_s, peak_mb, _ = in_process(*words)
                row(f"{count} images, --jobs {jobs}", time_s, count / time_s, round(peak_mb))
        words = _screen(
            Path(work, str(count := amount(50, 2))), Path(work, "exported"), "--export", "dicom"
        )
        time_s, peak_mb, _ = in_process(*words)
        row(f"{count} images with --export dicom", time_s, count / time_s, round(peak_mb))


def trials():
    """Batches of 100 that are killed again and again, or lose a worker, beside a whole one."""
    from distributed import LocalCluster

    with TemporaryDirectory() as work, warnings.catch_warnings(action="ignore"):
        images = _archive(work, amount(100, 10))
        whole, killed, cluster_out = (Path(work, name, "results.csv") for name in "abc")
        in_process(*_screen(images, whole.parent))
        words = _screen(images, killed.parent, "--progress-lines")
        for share in (0, 0.2, 0.4, 0.6, 0.8, 0.999):
            with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
                next(line for line in process.stderr if float(line.split()[1]) >= share)
                process.kill()
        in_process(*words)
        row("six kills: the same results.csv", killed.read_bytes() == whole.read_bytes())
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
            address = cluster.scheduler_address
            words = _screen(images, cluster_out.parent, "--progress-lines", "--scheduler", address)
            with subprocess.Popen(
                words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            ) as process:
                next(line for line in process.stderr if float(line.split()[1]) >= 0.3)
                os.kill(cluster.workers[0].pid, signal.SIGKILL)
                process.communicate()
        row("a Dask worker killed: the same", cluster_out.read_bytes() == whole.read_bytes())


def worklist():
    """Resuming a finished batch of 20,000, which writes its tables and pages again."""
    with TemporaryDirectory() as work:
        one = pneumo_batch._screen_file(
            _archive(work, 1) / "0.dcm", masks=False, model="demo", scanner=""
        )
        (images := Path(work, "images")).mkdir()
        for n in range(amount(20_000, 200)):
            (images / f"{n}.dcm").touch()

        def copied(path, *_masks, **_options):
            case = {"fingerprint": path.stem, "patient_id": f"W{int(path.stem) // 2}"}
            case["study_date"] = f"{2025 + int(path.stem) % 2}-03-04"
            return Outcome(one.row | case, one.files, one.pictures)

        with patch.object(pneumo_batch, "_screen_file", copied):
            pneumo.screen_files(
                [images], out := Path(work, "out"), model="demo", workers=Workers(0)
            )
        time_s, peak_mb, _ = in_process(*_screen(images, out))
        row("seconds, peak MB", time_s, round(peak_mb))
        used = in_process(*COMMAND, "pneumo", "history", out, "--out", Path(work, "history"))
        row("`history` on these results", used[0], round(used[1]))
        row("MB of the worklist", (out / "worklist.html").stat().st_size / 2**20)


def limits():
    """Input past each limit, with the address space capped at 1.5 GB."""
    with TemporaryDirectory() as name:
        work = Path(name)
        header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 2000 2000 2000\nendian: little\n"
        (work / "a.nrrd").write_text(f"{header}spacings: .1 .1 .1\nencoding: raw\n\n")
        os.truncate(work / "a.nrrd", 17 * 10**9)
        write(work / "a.dcm", np.ones((9, 9), np.uint16), Rows=60_000, Columns=60_000)
        (work / "a.csv").write_text("image,patient,reading\n" + "a.dcm,1,no\n" * 500_001)
        (work / "a.json").write_text(" " * 21 * 2**20)
        sphere = "--center=100,100,100", "--inner", 3, "--outer", 60
        for limit, words in {
            "sphere": ("periapical", "segment", work / "a.nrrd", *sphere),
            "radiograph": ("pneumo", "screen", work / "a.dcm"),
            "sheet": ("pneumo", "train", work / "a.csv"),
            "model": ("pneumo", "screen", work / "a.dcm", "--model", work / "a.json"),
        }.items():
            used = in_process(*COMMAND, *words, "--out", work / limit, cap_mb=1500, status=2)
            row(limit, used[0], f"{used[1]:.0f} MB", f"  {used[2]}")
