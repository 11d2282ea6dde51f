"""A lesion's row of the results table, in the words of the panel."""

from typing import Any

from slicer.i18n import tr as _

from PeriapicalCADLib import results
from xraycad.scene.gui.messages import Card, Tone

Row = dict[str, Any]


def card(row: Row) -> Card:
    """The status of a measured lesion."""
    if row["Status"] != "ok":
        return Card(Tone.REVIEW, _("Review needed"), row["Reasons"])
    reason = _("No automatic check found a problem. Scroll through the slices, and check it too.")
    if row["Diagnosis"]:
        return Card(Tone.FINDING, _("Predicted: {name}").format(name=row["Diagnosis"]), reason)
    return Card(Tone.INFO, _("Lesion measured"), reason)


def mainRows(row: Row) -> list[tuple[str, str]]:
    """The few numbers that matter. Scenes of release 0.1.0 lack some of them."""
    value = {name: row.get(column) for column, name in results.NUMBERS.items()}
    rows = [(_("Volume"), f"{value['volume_mm3']:.1f} mm³")]
    if value["volume_low_mm3"] is not None:
        text = _("{volume_low_mm3:.1f} to {volume_high_mm3:.1f} mm³").format(**value)
        rows.append((_("90% range"), text))
    if value["sensitivity_mm3"] is not None:
        rows.append((_("Sensitivity to clicks"), f"{value['sensitivity_mm3']:.1f} mm³"))
    rows.append((_("Largest diameter"), f"{value['diameter_mm']:.1f} mm"))
    if value["diagonal_mm"] is not None:
        rows += _anatomyRows(row)[3:]
    elif row[results.INDEX] is not None:
        rows.append((_("Periapical index"), _("{n} (approximate)").format(n=row[results.INDEX])))
    if row[results.PROBABILITY] is not None:
        rows.append((_("Probability of a cyst"), f"{row[results.PROBABILITY]:.2f}"))
    return rows


def _anatomyRows(row: Row) -> list[tuple[str, str]]:
    """The three extents, and then the index and the plate unless the lesion is under review."""
    from xraycad.periapical.lesion import anatomy_facts

    cells = {name: row[column] for column, name in results.NUMBERS.items()}
    cells |= {name: row[column] and row[column] == "yes" for column, name in results.FLAGS.items()}
    return anatomy_facts(cells | {"periapical_index": row[results.INDEX]})


def detailRows(row: Row) -> list[tuple[str, str]]:
    """The extents, the expected Dice coefficient and the grey values."""
    from xraycad.study.io.pages import cell_text

    names = [name for name in row if name == "Expected Dice" or name.startswith(results.GREY)]
    extents = _anatomyRows(row)[:3] if row.get("Diagonal extent (mm)") else []
    return extents + [(name, cell_text(row[name])) for name in names if row[name] is not None]
