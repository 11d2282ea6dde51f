"""The command's entry point, and how errors become one line and an exit status."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import click

import xraycad
from xraycad.cli import options
from xraycad.cli.periapical import periapical
from xraycad.cli.pneumo import pneumo
from xraycad.cli.validate import validate
from xraycad.errors import InputError, OutputError, XRayCADError


@click.group(context_settings={"help_option_names": ["-h", "--help"]}, epilog=xraycad.DISCLAIMER)
@click.version_option(xraycad.__version__, prog_name="xraycad")
def commands() -> None:
    """Measure periapical lesions in dental CBCT, and screen chest radiographs.

    To see how a command is used, add --help after its name.
    """


for group in (periapical, pneumo):
    group.add_command(validate)
    commands.add_command(group)


@commands.command()
@click.option(
    "--out",
    type=options.PATH,
    default="xraycad-demo",
    show_default=True,
    metavar="DIR",
    help="Folder for the phantoms and the pictures.",
)
@click.option(
    "--cohort",
    type=click.IntRange(16),
    is_flag=False,
    flag_value=40,
    metavar="[N]",
    help="Also create simulated patients, so that you can try training a model. "
    "N is the number of patients for each module. Its default is 40.",
)
@click.option(
    "--year",
    type=click.Choice(["endodontics", "surveillance"]),
    help="Instead, create the images and sheets of a simulated year of work, for a tutorial.",
)
def demo(out: Path, cohort: int | None, year: str | None) -> None:
    """Run both modules on simulated images.

    The command prints the results, and writes a picture of each.
    """
    from xraycad.cli.demo import run_demo, write_year

    if year and cohort:
        raise click.UsageError("Give either --cohort or --year.")
    if year:
        write_year(out, year)
    else:
        run_demo(out, cohort)


@commands.command()
@click.argument("path", type=options.PATH)
def inspect(path: Path) -> None:
    """List the scans and radiographs in a folder.

    PATH is a folder or a file. The list also shows any problems with the images.
    """
    from xraycad.imaging.inventory import inventory

    for line in inventory(path):
        click.echo(line)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 2 for input that cannot be used, and with 1 for any other failure."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    process = options.OWN_PROCESS if arguments is None else None
    if process:
        # Otherwise the collector searches the libraries' objects again and again while they load.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # see xraycad.threads
    try:
        with warnings.catch_warnings(action="ignore"):  # decoders quote headers in theirs
            commands.main(arguments, "xraycad", standalone_mode=False, obj=process)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except click.Abort:
        _fail("The command was stopped. To resume a batch, run the same command again.", 130)
    except XRayCADError as error:
        _fail(str(error), 2 if isinstance(error, InputError | OutputError) else 1)


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
