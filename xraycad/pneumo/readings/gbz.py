"""The GBZ 70-2015 stage that follows from a reader's grades.

This is the 2015 text without its amendment, and without the further routes for asbestos
exposure. A diagnosis also needs an exposure history and the exclusion of other disease.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.ilo import UNREADABLE


@dataclass(frozen=True)
class Stage:
    """A GBZ 70-2015 stage.

    Attributes:
        name: "I", "II", "III", "none" or "undecided".
        caveats: sentences that say why the stage is undecided or should be checked.
    """

    name: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"GBZ 70-2015 stage: {self.name}.", *self.caveats])


def stage_of(
    zones: Mapping[str, str],
    quality: int,
    large_opacity: str,
    axes_mm: tuple[float, float],
    aggregation: bool,
) -> Stage:
    """The stage, from the highest category and the number of affected zones. See `Grades`."""
    if quality == UNREADABLE:
        return Stage("undecided", ("An image of quality 4 cannot be staged.",))
    if len(zones) < len(ZONES):
        return Stage("undecided", ("Grade all six zones.",))
    categories = [int(code[0]) for code in zones.values()]
    highest, extent = max(categories), sum(category > 0 for category in categories)
    long_mm, short_mm = sorted(axes_mm, reverse=True)
    caveats = []
    if quality == 3:
        caveats.append("Quality 3 may not be used for a first diagnosis.")
    large = bool(large_opacity) or long_mm > 10
    if (long_mm >= 20 and short_mm > 10) or (
        highest == 3 and extent > 4 and (large or aggregation)
    ):
        return Stage("III", tuple(caveats))
    if large and not short_mm:
        return Stage(
            "undecided",
            (
                "Give the axes of the large opacity. The stage is III if it is at least 20 mm "
                "long and more than 10 mm wide.",
            ),
        )
    if (highest == 2 and extent > 4) or (highest == 3 and extent >= 4):
        return Stage("II", tuple(caveats))
    if highest > 1:
        caveats.append(
            "No clause of the standard covers these grades, so this stage is an "
            "interpretation. Review the grades."
        )
    return Stage("I" if extent > 1 else "none", tuple(caveats))
