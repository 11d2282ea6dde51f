"""`xraycad demo`."""

from pathlib import Path

import xraycad
from xraycad.cli.options import progress_bar, say
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.imaging.picture import encoded
from xraycad.imaging.radiograph_files import write_dicom
from xraycad.imaging.volume_files import volume_bytes
from xraycad.output import write_bytes
from xraycad.periapical import demo_year as endodontics
from xraycad.periapical import pictures
from xraycad.periapical import simulation as jaws
from xraycad.periapical.pipeline import segment_from_seeds
from xraycad.pneumo import demo_year as surveillance
from xraycad.pneumo import pictures as chest_pictures
from xraycad.pneumo import simulation as chests
from xraycad.pneumo.pipeline import screen
from xraycad.progress import part_of
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.training.model_file import DEMO


def run_demo(out: Path, cohort: int | None) -> None:
    """Print both results, and write the phantoms, their pictures and any cohorts."""
    folder = ResultFolder(out, [CaseIdentity("demo")])
    jaw, radiograph = jaws.sample(), chests.sample().radiograph
    lesion = segment_from_seeds(jaw.volume, jaw.clicks, model=DEMO)
    screening = screen(radiograph, model=DEMO)
    with folder.replacing(["chest.dcm"]) as draft:
        jaws.write_case(draft, "jaw", jaw)
        write_bytes(draft / "jaw-later.nrrd", volume_bytes(jaws.later_sample().volume))
        write_bytes(draft / "periapical.png", encoded(pictures.lesion_picture(lesion)))
        write_dicom(draft / "chest.dcm", radiograph)
        if shown := chest_pictures.picture(screening):
            write_bytes(draft / "pneumo.png", encoded(shown))
    truth = f"{jaw.diagnosis} of {jaw.lesion.volume_mm3:.1f} mm³"
    say(f"PeriapicalCAD on a simulated {truth}", lesion, "")
    say(f"PneumoCAD on simulated opacities in {', '.join(chests.SAMPLE_ZONES)}", screening, "")
    say(f"Pictures: {out / 'periapical.png'} and {out / 'pneumo.png'}")
    if cohort:
        with progress_bar() as progress:
            for n, (simulation, name) in enumerate([(jaws, "periapical"), (chests, "pneumo")]):
                sheet, share = f"{name}/cases.csv", part_of(progress, n / 2, (n + 1) / 2)
                with folder.replacing([sheet]) as draft:
                    simulation.write_cohort(draft / name, cohort, share)
                say(
                    f"To train a model, run: xraycad {name} train {out / sheet} --out "
                    f"{out / f'{name}-model'}"
                )
    say(xraycad.DISCLAIMER)


def write_year(out: Path, name: str) -> None:
    """Write the images and the sheets of one tutorial."""
    year = endodontics if name == "endodontics" else surveillance
    folder = ResultFolder(out, [CaseIdentity(name)])
    with progress_bar() as progress, folder.replacing(year.SHEETS) as draft:
        year.write_year(draft, progress)
    say(f"{out} now holds simulated images, and these sheets: {', '.join(year.SHEETS)}.")
