"""`xraycad pneumo`."""

import os
from pathlib import Path
from typing import Any

import click

from xraycad.cli import options
from xraycad.cli.options import PATH, say

_pixel_size = click.option(
    "--pixel-size", "pixel_size_mm", type=float, metavar="MM", help="In the place of the files'."
)
_polarity = click.option(
    "--invert/--no-invert", "inverted", default=None, help="By default the image shows which."
)
_lungs = click.option(
    "--lungs", type=PATH, help="Your own lung mask, or a folder of them named as the images are."
)


@click.group()
def pneumo() -> None:
    """Screen chest radiographs for pneumoconiosis."""


@pneumo.command()
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@options.method
@options.model
@_pixel_size
@_polarity
@_lungs
@options.scanner
@options.masks
@options.batch
@options.out
def screen(paths: tuple[Path, ...], **given: Any) -> None:
    """Check, measure and score radiographs and folders of them. Run it again to resume."""
    from xraycad.pneumo.batch import screen_files

    summary = screen_files(paths, **given)
    options.finish_batch(summary, named_files_only=not any(map(os.path.isdir, paths)))


@pneumo.command()
@click.argument("image", type=PATH)
@options.method
@options.model
@_pixel_size
@_polarity
@_lungs
@options.scanner
@options.out
def report(image: Path, out: Path, **given: Any) -> None:
    """Write a printable page on one radiograph."""
    from xraycad.imaging.radiograph_files import read_radiograph
    from xraycad.pneumo import pipeline
    from xraycad.pneumo.batch import user_masks
    from xraycad.pneumo.report import save_report

    radiograph = read_radiograph(image)
    if given["lungs"]:
        given["lungs"] = user_masks([image], given["lungs"])[image]
    found = pipeline.screen(radiograph, **given)
    page = save_report(out, image, radiograph, found)
    say(found, f"Open {page}")


@pneumo.command()
@options.sheet
@options.method
@click.option("--sensitivity", default=0.9, show_default=True, help="That the threshold aims at.")
@click.option("--prevalence", default=0.02, show_default=True, help="For referrals per 1,000.")
@click.option("--kernels", is_flag=True, help="Also compare other kernels; up to 1,000 images.")
@_pixel_size
@options.seed
@options.batch
@options.out
def train(sheet: Any, out: Path, workers: Any, progress: Any, method: Any, **choices: Any) -> None:
    """Train and validate a model on a sheet of read radiographs."""
    from xraycad.pneumo import training

    chosen = training.Options(method or "default", **choices)
    run = training.train(sheet, out, chosen, workers=workers, progress=progress)
    say(*run.messages, f"Open {out / 'report.html'}")


@pneumo.command()
@click.argument("zones", nargs=6, metavar="RU RM RL LU LM LL")
@click.option("--overall", default="", metavar="CODE", help="The ILO profusion of the whole image.")
@click.option("--quality", type=click.IntRange(1, 4), help="1 (good) to 4 (unreadable).")
@click.option(
    "--large-opacity", type=click.Choice("ABC", case_sensitive=False), help="ILO category."
)
@click.option("--axes", callback=options.numbers(2), metavar="MM,MM", help="Of the largest one.")
@click.option("--aggregation", is_flag=True, help="Small opacities have aggregated.")
@click.option("--save", type=PATH, metavar="SHEET", help="Put the reading in this .csv sheet.")
@click.option("--image", type=PATH, help="With --save: the radiograph.")
@click.option("--patient", default="", help="With --save: the patient's code.")
@click.option("--reader", default="", help="With --save: the reader's name.")
def stage(zones: tuple[str, ...], save: Path | None, image: Path | None, **given: Any) -> None:
    """The GBZ 70-2015 stage of a reader's six zone profusions, such as 1/0."""
    from xraycad.pneumo.lungs.zones import ZONES
    from xraycad.pneumo.readings.gbz import Grades, saved_patient
    from xraycad.study.io.sheets import patient_key

    grades = Grades(
        dict(zip(ZONES, zones, strict=True)),
        given["overall"],
        given["quality"] or 0,
        (given["large_opacity"] or "").upper(),
        given["axes"] or (0, 0),
        given["aggregation"],
    )
    if save:
        if not (image and image.is_file() and grades.is_complete):
            raise click.UsageError("--save needs --overall, --quality and an existing --image.")
        patient = saved_patient(save, image, given["reader"])
        if patient and given["patient"] and patient_key(patient) != patient_key(given["patient"]):
            raise click.UsageError(
                f"{save.name} has this reader's row for {image} under patient {patient}, and it "
                "would be lost. Give each film a path of its own, or correct the code in the sheet."
            )
        grades.save(save, image, given["patient"], given["reader"])
    say(grades.stage())
