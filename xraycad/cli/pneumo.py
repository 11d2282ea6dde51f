"""`xraycad pneumo`."""

import os
from pathlib import Path
from typing import Any

import click

import xraycad
from xraycad.cli import options
from xraycad.cli.options import PATH, say
from xraycad.errors import InputError

_pixel_size = click.option(
    "--pixel-size",
    "pixel_size_mm",
    type=float,
    metavar="MM",
    help="Pixel size in mm. Overrides the value in the image files.",
)
_polarity = click.option(
    "--invert/--no-invert",
    "inverted",
    default=None,
    help="Use --invert if bone is dark in the images, and --no-invert if bone is bright. By "
    "default this is detected in each image.",
)
_lungs = click.option(
    "--lungs",
    type=PATH,
    help="Your own lung mask, or a folder in which each mask has the name of its image.",
)

_export = options.export(
    "With 'dicom', also write a structured report and a picture of the zones for a PACS."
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
@_export
@click.option(
    "--sheet",
    type=PATH,
    help="Sheet whose columns are copied into the results. Each row names its image by 'image', "
    "by 'accession', or by 'patient' and 'date'.",
)
@options.sheet_reading
@options.batch
@options.out
def screen(paths: tuple[Path, ...], sheet: Path | None, sheet_at: Any, **given: Any) -> None:
    """Check, measure and score many radiographs.

    Each PATH is an image file or a folder. Scores are given only with --model. To resume an
    interrupted run, run the same command again.
    """
    from xraycad.pneumo.batch import screen_files

    summary = screen_files(paths, sheet=sheet and sheet_at(sheet), **given)
    options.finish_batch(summary, named_files_only=not any(map(os.path.isdir, paths)))


@pneumo.command()
@click.argument("image", type=PATH)
@options.method
@options.model
@_pixel_size
@_polarity
@_lungs
@options.scanner
@_export
@options.out
def report(image: Path, out: Path, export: str, **given: Any) -> None:
    """Write a printable report about one radiograph.

    IMAGE is a DICOM, PNG, JPEG or TIFF file. Scores are given only with --model.
    """
    from xraycad.imaging.radiograph_files import read_radiograph
    from xraycad.pneumo import exports, pipeline
    from xraycad.pneumo.batch import user_masks
    from xraycad.pneumo.report import report_stem, save_report
    from xraycad.study.export.content import formats_for, parse_formats

    chosen, radiograph = parse_formats(export, list(exports.FILES)), read_radiograph(image)
    if given["lungs"]:
        given["lungs"] = user_masks([image], given["lungs"])[image]
    found = pipeline.screen(radiograph, **given)
    stem, files = report_stem(out, image, found), {}
    if formats_for(out, f"{stem}.sr.", chosen, exports.FILES):
        files = exports.export_files(found, radiograph, image, stem)
    save_report(page := out / f"{stem}.html", image, found, files)
    say(found, f"Open {page}")


@pneumo.command()
@options.sheet
@options.method
@click.option(
    "--sensitivity",
    default=0.9,
    show_default=True,
    help="Target sensitivity. The decision threshold is set to reach it.",
)
@click.option(
    "--prevalence",
    default=0.02,
    show_default=True,
    help="Expected fraction of positive cases among the people you will screen. It is used only to "
    "estimate the referrals per 1,000 people.",
)
@click.option(
    "--kernels",
    is_flag=True,
    help="Also compare the other SVM kernels of the paper. The limit for this is 1,000 images.",
)
@_pixel_size
@options.seed
@options.by
@options.batch
@options.out
def train(sheet: Any, out: Path, workers: Any, progress: Any, method: Any, **choices: Any) -> None:
    """Train and validate a model on classified radiographs.

    SHEET is a CSV, TSV or xlsx file. It needs the columns 'image', 'patient' and 'reading'.
    """
    from xraycad.pneumo import training

    chosen = training.Options(method or "default", **choices)
    run = training.train(sheet, out, chosen, workers=workers, progress=progress)
    say(*run.messages, f"Open {out / 'report.html'}")


@pneumo.command()
@options.sheet
@options.out
@options.no_progress
def reconcile(**given: Any) -> None:
    """Export one final reading for each radiograph.

    SHEET holds the readings, as for 'train'. The report lists the images that need another
    reading, and the readings that contradict themselves.
    """
    options.finish_study(xraycad.pneumo.reconcile(**given))


@pneumo.command()
@click.argument("results", type=PATH, nargs=-1, required=True)
@click.option(
    "--readings",
    type=PATH,
    multiple=True,
    metavar="SHEET",
    help="Sheet of readings. This option can be repeated.",
)
@options.sheet_reading
@options.out
@options.no_progress
def history(
    results: tuple[Path, ...], readings: tuple[Path, ...], sheet_at: Any, out: Path
) -> None:
    """List each worker's films across the years.

    Each of RESULTS is a folder that 'screen' wrote, or a folder that holds several of them.
    """
    options.finish_study(xraycad.pneumo.history(results, out, readings=map(sheet_at, readings)))


@pneumo.command()
@click.argument("zones", nargs=6, metavar="RU RM RL LU LM LL")
@click.option(
    "--overall", default="", metavar="CODE", help="ILO profusion of the whole image, such as 1/0."
)
@click.option(
    "--quality", type=click.IntRange(1, 4), help="Image quality, from 1 (good) to 4 (unreadable)."
)
@click.option(
    "--large-opacity",
    type=click.Choice("ABC", case_sensitive=False),
    help="ILO category of the large opacities.",
)
@click.option(
    "--axes",
    callback=options.numbers(2),
    metavar="MM,MM",
    help="Long and short axis of the largest opacity, in mm.",
)
@click.option("--aggregation", is_flag=True, help="Use this if small opacities have aggregated.")
@click.option(
    "--shape-size",
    default="",
    metavar="CODE",
    help="Shape and size of the small opacities, such as q/t.",
)
@click.option(
    "--pleura",
    multiple=True,
    metavar="FIELD=VALUE",
    help="A pleural finding, such as plaque_face_on=R. This option can be repeated.",
)
@click.option("--symbols", default="", metavar="LIST", help="ILO symbols, such as em,tb.")
@click.option(
    "--save",
    type=PATH,
    metavar="SHEET",
    help="Save the reading in this .csv sheet, in place of any earlier one by this reader. This "
    "also needs --overall, --quality, --image, --patient and --reader.",
)
@click.option("--image", type=PATH, help="File of the radiograph that was read, for --save.")
@click.option("--patient", default="", help="Code of the patient, for --save.")
@click.option("--reader", default="", help="Name of the reader, for --save.")
def stage(zones: tuple[str, ...], save: Path | None, image: Path | None, **given: Any) -> None:
    """Give the GBZ 70-2015 stage for a reader's grades.

    Give the profusion of each of the six zones, such as 1/0. The order is right upper, right
    middle, right lower, left upper, left middle and left lower.
    """
    from xraycad.pneumo.lungs.zones import ZONES
    from xraycad.pneumo.readings.form import parse_pleura
    from xraycad.pneumo.readings.grades import Grades, saved_patient
    from xraycad.study.io.rows import patient_key

    grades = Grades(
        dict(zip(ZONES, zones, strict=True)),
        given["overall"],
        given["quality"] or 0,
        (given["large_opacity"] or "").upper(),
        given["axes"] or (0, 0),
        given["aggregation"],
        given["shape_size"],
        parse_pleura(";".join(given["pleura"])),
        given["symbols"],
    )
    if save:
        if not (image and image.is_file() and grades.is_complete):
            raise click.UsageError("--save needs --overall, --quality, and an --image that exists.")
        from xraycad.imaging.radiograph_files import file_fingerprint

        fingerprint = file_fingerprint(image)
        patient = saved_patient(save, image, given["reader"], fingerprint)
        if patient and given["patient"] and patient_key(patient) != patient_key(given["patient"]):
            raise click.UsageError(
                f"In {save.name}, this reader has already saved {image} under the patient "
                f"{patient}. That row would be lost. Give each radiograph its own path, or "
                "correct the patient in the sheet."
            )
        removed = _removed_findings(save, image, given["reader"], fingerprint, grades)
        grades.save(save, image, given["patient"], given["reader"], fingerprint)
        if removed:
            say(f"This replaces the reader's whole earlier reading, which also had: {removed}.")
    say(grades.stage(), *(f"Check this reading. {question}" for question in grades.questions()))


def _removed_findings(sheet: Path, image: Path, reader: str, fingerprint: str, grades: Any) -> str:
    """The findings of a reader's saved reading that their new one lacks."""
    from xraycad.pneumo.readings.grades import Grades

    try:
        earlier, _ = Grades.load(sheet, image, reader, fingerprint)
    except InputError:  # the new reading corrects that row
        return ""
    if earlier is None:
        return ""
    before, now = (dict(one.opacity_facts() + one.form_facts()) for one in (earlier, grades))
    return "; ".join(f"{name.lower()} {text}" for name, text in before.items() if name not in now)
