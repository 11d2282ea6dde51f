"""`xraycad periapical`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from xraycad.cli import options
from xraycad.cli.options import PATH, Command, numbers, say

_k = click.option(
    "--k", type=float, default=1.0, help="Likelihood ratio to cut at; more gives a smaller outline."
)
_sensitivity = click.option(
    "--sensitivity", is_flag=True, help="Also find how much other clicks would change the volume."
)


@click.group()
def periapical() -> None:
    """Outline, measure and classify lesions in dental CBCT."""


def _point(name: str, text: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(name, callback=numbers(3), metavar="X,Y,Z", help=text, **more)


def _lesion_in_scan(command: Command) -> Command:
    """A scan and a way to mark its lesion, handed on as `volume` and `lesion_by(**options)`."""

    @click.argument("scan", type=PATH)
    @_point("--center", "A point in the lesion, in LPS mm.")
    @click.option("--inner", type=float, metavar="MM", help="Radius of a sphere within it.")
    @click.option("--outer", type=float, metavar="MM", help="Radius of a sphere around it.")
    @_point("--inside", "A further point that belongs to it.", multiple=True)
    @_point("--outside", "A point that does not.", multiple=True)
    @click.option("--points", type=PATH, help="The clicks as a .mrk.json or .fcsv file.")
    @click.option("--mask", type=PATH, help="An outline of your own, in the place of clicks.")
    @click.option("--segment", default="", metavar="NAME", help="In a mask of several.")
    @click.option("--series", metavar="N", help="In a folder of several; see 'xraycad inspect'.")
    @click.option(
        "--voxel-size", callback=numbers(1, 3), metavar="MM", help="If the file has none."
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

        command(volume=volume, lesion_by=lesion_by, **given)

    return with_lesion


def _seeds(
    center: Any, inner: Any, outer: Any, inside: Any, outside: Any, points: Any, mask: Any
) -> Any:
    from xraycad.periapical.segmentation.seeds import Seeds

    typed = [value is not None for value in (center, inner, outer)]
    ways = [any(typed), points is not None, mask is not None]
    if ways.count(True) != 1 or any(typed) != all(typed):
        raise click.UsageError("Give --center, --inner and --outer, or --points, or --mask.")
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
@options.out
def segment(volume: Any, lesion_by: Any, out: Path, **choices: Any) -> None:
    """Outline and measure one lesion. SCAN is a volume file or a DICOM folder."""
    from xraycad.periapical.report import save

    lesion = lesion_by(**choices)
    save(lesion, out, [volume])
    say(lesion)


@periapical.command("follow-up")
@_lesion_in_scan
@click.argument("later", type=PATH)
@click.option("--later-series", metavar="N", help="As --series, for LATER.")
@click.option("--later-voxel-size", callback=numbers(1, 3), metavar="MM", help="As --voxel-size.")
@_point("--near", "Roughly where the lesion lies in LATER, if far from where it was.")
@click.option("--later-mask", type=PATH, help="Your own outline in LATER, in the place of ours.")
@options.out
def follow_up(
    volume: Any, lesion_by: Any, later: Path, near: Any, out: Path, **reading: Any
) -> None:
    """Mark a lesion in SCAN, find it again in LATER, and measure the change."""
    from xraycad.imaging.volume_files import read_volume
    from xraycad.periapical.followup import volume_change
    from xraycad.periapical.report import save

    series, size_mm = reading["later_series"], reading["later_voxel_size"]
    later_volume = read_volume(later, series=series, voxel_size_mm=size_mm)
    drawn = reading["later_mask"]
    result = volume_change.follow_up(lesion_by(), volume, later_volume, near=near, later_mask=drawn)
    save(result, out, [volume, later_volume])
    say(result)


@periapical.command()
@options.sheet
@options.method
@_k
@options.model
@options.scanner
@_sensitivity
@options.masks
@options.batch
@options.out
def measure(**given: Any) -> None:
    """Measure every lesion of a sheet of saved clicks or masks."""
    from xraycad.periapical.batch import measure_sheet

    options.finish_batch(measure_sheet(**given), named_files_only=False)


@periapical.command()
@options.sheet
@options.method
@click.option(
    "--criterion",
    default="mta",
    help="Chooses k: mta (the default), bcv-accuracy, bcv-sensitivity or bcv-specificity.",
)
@options.seed
@options.batch
@options.out
def train(method: str | None, criterion: str, seed: int, **given: Any) -> None:
    """Train and validate a model on a sheet of diagnosed lesions."""
    from xraycad.periapical import training

    run = training.train(options=training.Options(method or "default", criterion, seed), **given)
    say(*run.messages, f"Open {given['out'] / 'report.html'}")


@periapical.command()
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@click.option(
    "--segments", nargs=2, default=("", ""), metavar="NAME NAME", help="In masks of several."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def agree(first: Path, second: Path, segments: tuple[str, str], as_json: bool) -> None:
    """Compare two outlines: Dice, surface distance and volume."""
    from xraycad.imaging.volume_files import read_mask
    from xraycad.output import to_json
    from xraycad.periapical.segmentation import agreement

    found = agreement.agree(*map(read_mask, (first, second), segments))
    say(to_json(vars(found)) if as_json else found)
