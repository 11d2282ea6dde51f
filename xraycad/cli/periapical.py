"""`xraycad periapical`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

import xraycad
from xraycad.cli import options
from xraycad.cli.options import PATH, Command, numbers, say

_k = click.option(
    "--k",
    type=float,
    default=1.0,
    metavar="K",
    help="Threshold on the likelihood ratio. A larger value gives a smaller segmentation. The "
    "default is 1.",
)
_sensitivity = click.option(
    "--sensitivity",
    is_flag=True,
    help="Also measure how much slightly different clicks would change the volume.",
)

_export = options.export(
    "Also write each lesion for other systems. Give any of dicom, stl and nifti, separated by "
    "commas."
)


@click.group()
def periapical() -> None:
    """Segment and classify periapical lesions in dental CBCT."""


def _point(name: str, text: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(name, callback=numbers(3), metavar="X,Y,Z", help=text, **more)


def _lesion_in_scan(command: Command) -> Command:
    """A scan and a way to mark its lesion, handed on as `volume` and `lesion_by(**options)`."""

    @click.argument("scan", type=PATH)
    @_point("--center", "A point near the centre of the lesion, in LPS mm.")
    @click.option(
        "--inner",
        type=float,
        metavar="MM",
        help="Radius of a sphere that lies inside the lesion. By default it is found.",
    )
    @click.option(
        "--outer",
        type=float,
        metavar="MM",
        help="Radius of a sphere that encloses the lesion. By default it is found.",
    )
    @_point(
        "--inside",
        "Another point that belongs to the lesion. This option can be repeated.",
        multiple=True,
    )
    @_point(
        "--outside",
        "A point that does not belong to the lesion. This option can be repeated.",
        multiple=True,
    )
    @click.option(
        "--points",
        type=PATH,
        help="File with clicks from Slicer (.mrk.json or .fcsv). Use it instead of --center.",
    )
    @click.option(
        "--mask", type=PATH, help="File with your own segmentation. Use it instead of clicks."
    )
    @click.option(
        "--segment",
        default="",
        metavar="NAME",
        help="Segment to use, if the mask file has several.",
    )
    @click.option(
        "--series",
        metavar="N",
        help="Series to use, if the DICOM folder has several. 'xraycad inspect' shows their "
        "numbers.",
    )
    @click.option(
        "--voxel-size",
        callback=numbers(1, 3),
        metavar="MM",
        help="Voxel size in mm, as one number or as three separated by commas. Overrides the value "
        "in the scan.",
    )
    @click.option(
        "--patient", default="", metavar="CODE", help="Code of the patient, for the report."
    )
    @click.option(
        "--tooth", default="", metavar="NAME", help="Tooth of the lesion, for the report."
    )
    @options.method
    @_k
    @wraps(command)
    def with_lesion(scan: Path, series: str, voxel_size: Any, **given: Any) -> None:
        from xraycad.imaging.volume_files import read_mask, read_volume
        from xraycad.periapical.pipeline import measure, segment_from_seeds

        names = "center", "inner", "outer", "inside", "outside", "points", "mask"
        marks = {name: given.pop(name) for name in names}
        seeds, segment, method, k = _seeds(**marks), *map(given.pop, ("segment", "method", "k"))
        volume = read_volume(scan, series=series, voxel_size_mm=voxel_size)

        def lesion_by(sensitivity: bool = False, **classifying: Any) -> Any:
            if seeds is None:
                return measure(volume, read_mask(marks["mask"], segment), **classifying)
            return segment_from_seeds(
                volume, seeds, method=method, k=k, sensitivity=sensitivity, **classifying
            )

        case = {name: given.pop(name) for name in ("patient", "tooth")} | {"file": scan.name}
        command(volume=volume, lesion_by=lesion_by, case=case, mask=marks["mask"], **given)

    return with_lesion


def _seeds(
    center: Any, inner: Any, outer: Any, inside: Any, outside: Any, points: Any, mask: Any
) -> Any:
    from xraycad.periapical.segmentation.seeds import Seeds

    typed = [value is not None for value in (center, inner, outer)]
    ways = [any(typed), points is not None, mask is not None]
    if ways.count(True) != 1 or any(typed) != typed[0]:
        raise click.UsageError(
            "Mark the lesion in one of three ways: with --center, with --points, or with --mask. "
            "--inner and --outer need --center."
        )
    if points:
        saved = Seeds.read(points)
        center, inner, outer = saved.center_lps, saved.inner_mm, saved.outer_mm
        inside, outside = [*saved.inside_lps, *inside], [*saved.outside_lps, *outside]
    return None if mask else Seeds.of(center, inner, outer, inside, outside)


@periapical.command()
@_lesion_in_scan
@options.model
@options.scanner
@_sensitivity
@_point("--jaw-direction", "Mesiodistal direction at the lesion, in LPS. By default it is found.")
@click.option(
    "--expansion/--no-expansion", default=None, help="Record whether you see the cortex expanded."
)
@click.option(
    "--structures",
    type=PATH,
    help="Segmentation of the same scan. The distance to each of its segments is measured.",
)
@click.option(
    "--structure",
    multiple=True,
    metavar="NAME",
    help="Measure only this segment of --structures. This option can be repeated.",
)
@_export
@options.out
def segment(
    volume: Any, lesion_by: Any, case: Any, mask: Path | None, out: Path, **choices: Any
) -> None:
    """Segment and measure one lesion.

    SCAN is a NRRD, NIfTI or MetaImage file, or a DICOM folder. Mark the lesion in one of three
    ways: with --center, with --points, or with --mask.
    """
    from xraycad.imaging.volume_files import read_masks
    from xraycad.periapical import exports
    from xraycad.periapical.report import save
    from xraycad.study.export.content import formats_for

    formats = formats_for(out, "lesion", choices.pop("export"), exports.FILES)
    exports.check_source(volume, formats)
    file, names = choices.pop("structures"), choices.pop("structure")
    if names and not file:
        raise click.UsageError("--structure needs --structures, which is the file that holds it.")
    anatomy = {name: choices.pop(name) for name in ("jaw_direction", "expansion")}
    lesion = lesion_by(**choices).with_anatomy(
        structures=file and read_masks(file, names), **anatomy
    )
    files = exports.export_files(lesion, formats, exports.name_for(case["tooth"]))
    save(lesion, out, [volume], case, files, filter(None, [mask, file]))
    say(lesion)


@periapical.command("follow-up")
@_lesion_in_scan
@click.argument("later", type=PATH)
@click.option("--later-series", metavar="N", help="Series to use, if the folder LATER has several.")
@click.option(
    "--later-voxel-size",
    callback=numbers(1, 3),
    metavar="MM",
    help="Voxel size of LATER in mm. Overrides the value in that scan.",
)
@_point(
    "--near",
    "Approximate position of the lesion in LATER, in LPS mm. Give it if the scans cannot be "
    "registered without it.",
)
@click.option(
    "--later-mask",
    type=PATH,
    help="File with your own segmentation of LATER. It replaces the automatic one.",
)
@click.option(
    "--healed", is_flag=True, help="Record that you have found the lesion healed in LATER."
)
@options.out
def follow_up(
    volume: Any, lesion_by: Any, case: Any, later: Path, near: Any, out: Path, **reading: Any
) -> None:
    """Measure how a lesion has changed between two scans.

    SCAN is the earlier scan, and LATER is the later scan. Mark the lesion in SCAN, in the same way
    as for 'segment'. The lesion is then found automatically in LATER.
    """
    from xraycad.imaging.volume_files import read_volume
    from xraycad.periapical.followup import volume_change
    from xraycad.periapical.report import save

    series, size_mm = reading["later_series"], reading["later_voxel_size"]
    later_volume = read_volume(later, series=series, voxel_size_mm=size_mm)
    own = {name: reading[name] for name in ("later_mask", "healed")}
    result = volume_change.follow_up(lesion_by(), volume, later_volume, near=near, **own)
    reads = filter(None, [reading["mask"], reading["later_mask"]])
    save(result, out, [volume, later_volume], case | {"later_file": later.name}, reads=reads)
    say(result)


@periapical.command()
@options.sheet
@options.method
@_k
@options.model
@options.scanner
@_sensitivity
@options.masks
@_export
@options.batch
@options.out
def measure(**given: Any) -> None:
    """Segment and measure every lesion in a sheet.

    SHEET is a CSV, TSV or xlsx file with one row for each lesion. It needs the column 'scan', and
    clicks or a mask. To resume an interrupted run, run the same command again.
    """
    from xraycad.periapical.batch import measure_sheet

    options.finish_batch(measure_sheet(**given), named_files_only=False)


@periapical.command()
@options.sheet
@options.method
@click.option(
    "--criterion",
    default="mta",
    metavar="NAME",
    help="Criterion for choosing k: mta, bcv-accuracy, bcv-sensitivity or bcv-specificity. The "
    "default, mta, chooses the k with the best cross-validated accuracy.",
)
@options.seed
@options.by
@options.batch
@options.out
def train(method: str | None, criterion: str, seed: int, by: tuple[str, ...], **given: Any) -> None:
    """Train and validate a model that tells cysts from granulomas.

    SHEET is a CSV, TSV or xlsx file with one row for each lesion. It needs the columns 'scan',
    'patient' and 'diagnosis', and clicks or a mask.
    """
    from xraycad.periapical import training

    run = training.train(
        options=training.Options(method or "default", criterion, seed, by), **given
    )
    say(*run.messages, f"Open {given['out'] / 'report.html'}")


@periapical.command()
@options.sheet
@click.option(
    "--success",
    "success_percent",
    default=80.0,
    metavar="PERCENT",
    help="Reduction of volume from which the outcome is a success. The default is 80.",
)
@options.by
@options.batch
@options.out
def outcomes(**given: Any) -> None:
    """Follow every lesion in a sheet across its visits.

    SHEET has one row for each lesion and visit. It needs the columns 'scan', 'patient', 'tooth'
    and 'date', and clicks or a mask for at least the first visit.
    """
    options.finish_study(xraycad.periapical.outcomes(**given))


@periapical.command()
@options.sheet
@options.batch
@options.out
def reliability(**given: Any) -> None:
    """Measure the agreement between readers, and between repeat readings.

    SHEET has one row for each reading of a lesion. It needs the columns 'scan', 'patient', 'tooth'
    and 'reader', and clicks or a mask.
    """
    options.finish_study(xraycad.periapical.reliability(**given))


@periapical.command()
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@click.option(
    "--segments",
    nargs=2,
    default=("", ""),
    metavar="NAME NAME",
    help="Segments to use from FIRST and from SECOND, if the files have several.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def agree(first: Path, second: Path, segments: tuple[str, str], as_json: bool) -> None:
    """Compare two segmentations of one lesion.

    FIRST and SECOND are mask files. The command prints the Dice coefficient, the distances between
    the two surfaces and the difference of volume.
    """
    from xraycad.imaging.volume_files import read_mask
    from xraycad.output import to_json
    from xraycad.periapical.segmentation import agreement

    found = agreement.agree(*map(read_mask, (first, second), segments))
    say(to_json(vars(found)) if as_json else found)
