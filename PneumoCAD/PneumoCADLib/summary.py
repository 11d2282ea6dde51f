"""A radiograph's rows of the results table, in the words of the panel."""

from typing import Any

from slicer.i18n import tr as _

from xraycad.scene.gui.messages import Card, Tone

Row = dict[str, Any]


def isMeasured(overall: Row) -> bool:
    """Whether the result says anything about the lungs."""
    return overall.get("Score") is not None or overall.get("Opacity index") is not None


def card(overall: Row) -> Card:
    """The status of a screened radiograph. The finding leads, and `ok` alone is no finding."""
    if overall["Status"] == "failed":
        return Card(Tone.ERROR, _("This image cannot be screened"), overall["Reasons"])
    if overall["Status"] == "review":
        return Card(Tone.REVIEW, _("Review needed, no finding"), overall["Reasons"])
    if not overall["Finding"]:
        reason = _("The image passed the technical check. That says nothing about disease.")
        return Card(Tone.PLAIN, _("No finding, because there is no model"), reason)
    if overall["Finding"] == "above threshold":
        tone, status = Tone.FINDING, _("Above threshold")
        reason = _("The model expects that a reader would classify this image as positive.")
    else:
        tone, status = Tone.PLAIN, _("Below threshold")
        reason = _("This does not show that the radiograph is normal.")
    if _isDemonstration(overall):
        status = _("{finding} (demonstration)").format(finding=status)
        reason = _("The model knows only simulated disease. This is not a finding about a patient.")
    return Card(tone, status, reason)


def mainRows(overall: Row) -> list[tuple[str, str]]:
    """The few numbers that matter. Scenes of release 0.1.0 lack some of them."""
    rows = []
    if overall.get("Score") is not None:
        text = _("{Score:.3f} (threshold {Threshold:.3f})").format(**overall)
        rows.append((_("Score"), text))
        if _isDemonstration(overall):
            rows.append((_("Model"), _("a demonstration, not for patients")))
    if profusion := overall.get("Estimated profusion"):
        rows.append((_("Estimated profusion"), profusion))
    if (index := overall.get("Opacity index")) is not None:
        rows.append((_("Opacity index"), _("{n:.0f} of 100 (not a finding)").format(n=index)))
    return rows


def _isDemonstration(overall: Row) -> bool:
    return "demonstration model" in (overall["Notes"] or "")


def zoneCells(row: Row) -> list[str]:
    """A zone's name, score, weight and opacity index."""
    numbers = zip(("Score", "Weight", "Opacity index"), (3, 3, 0), strict=True)
    cells = ["" if row.get(name) is None else f"{row[name]:.{n}f}" for name, n in numbers]
    return [row["Zone"], *cells]
