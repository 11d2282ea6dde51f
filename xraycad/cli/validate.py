"""`validate`, which both modules have."""

from pathlib import Path
from typing import Any

import click

import xraycad
from xraycad.cli import options


@click.command()
@click.argument("model")
@options.sheet
@click.option(
    "--accept",
    is_flag=True,
    help="Write a copy of the model that also gives classes for the scanners that passed.",
)
@click.option(
    "--sensitivity",
    type=float,
    help="Write a copy of the model whose threshold reaches this sensitivity here, such as 0.9.",
)
@click.option("--threshold", type=float, help="Write a copy of the model with this threshold.")
@click.option(
    "--prevalence",
    type=float,
    help="Expected fraction of positive cases, for the table of operating points. The default is "
    "the fraction in the sheet.",
)
@options.by
@options.batch
@options.out
def validate(
    model: str, sheet: Any, out: Path, workers: Any, progress: Any, **choices: Any
) -> None:
    """Test a trained model on new cases, such as those from another scanner.

    MODEL is a model.json file. SHEET has the same columns as for 'train', and patients that the
    model has not seen. The model itself is never changed.
    """
    parent = click.get_current_context().parent
    assert parent
    engine, chosen = (
        getattr(xraycad, str(parent.command.name)),
        xraycad.ValidationOptions(**choices),
    )
    run = engine.validate(model, sheet, out, chosen, workers=workers, progress=progress)
    options.say(*run.messages, f"Open {out / 'report.html'}")
