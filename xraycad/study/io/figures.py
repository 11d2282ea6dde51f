"""Vector figures for reports, and the flow diagram of a study."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from xraycad.study.io.pages import Plot

BLUE, ORANGE = "#1f5fa8", "#c77700"
COLOURS = (BLUE, "#2a9d6f", "#a8438f", "#56b4e9", "#555555", "#b3261e")
_LINE_INCHES, _GAP_LINES, _FLOW_INCHES = 0.17, 3, 8.0


def new_axes(width_inches: float = 4.6, height_inches: float = 4.2, **settings: Any) -> Any:
    """The axes of a new figure."""
    axes = Figure((width_inches, height_inches), dpi=100, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(**settings)
    return axes


def as_plot(axes: Any, name: str, caption: str) -> Plot:
    """Save a figure as SVG. Its text stays text, so that it can be edited."""
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        axes.figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return Plot(name, caption, file.getvalue())


def flow_diagram(steps: Sequence[tuple[str, Sequence[str]]], ends: Sequence[str]) -> Plot:
    """Draw a chain of boxes that branches at its end.

    Args:
        steps: the text of each box, and lines about what leaves the chain after it.
        ends: the text of each box of the last row.
    """
    asides = [
        "\n".join(textwrap.fill(line, 62, subsequent_indent="    ") for line in lines)
        for _, lines in steps
    ]
    # Positions are in lines of text, from the top.
    tops = [1.0]
    for (text, _), aside in zip(steps, asides, strict=True):
        tops.append(tops[-1] + _lines(text) + _lines(aside) + _GAP_LINES + bool(aside))
    height = tops[-1] + max(map(_lines, ends)) + 1
    axes = Figure((_FLOW_INCHES, height * _LINE_INCHES)).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, 1), ylim=(height, 0))
    axes.set_axis_off()
    chain_x, fork_y = 0.22, tops[-1] - 1.6
    xs = [(n + 0.5) / len(ends) for n in range(len(ends))] if ends[1:] else [chain_x]
    axes.plot([chain_x] * 2, [tops[0], fork_y], color="black", linewidth=0.8)
    axes.plot([min(*xs, chain_x), max(xs)], [fork_y] * 2, color="black", linewidth=0.8)
    for (text, _), aside, top in zip(steps, asides, tops, strict=False):
        _box(axes, chain_x, top, text, "center")
        if aside:
            y = top + _lines(text) + 2
            _arrow(axes, (chain_x, y + 0.4), (0.39, y + 0.4))
            _box(axes, 0.4, y, aside, "left")
    for x, text in zip(xs, ends, strict=True):
        _arrow(axes, (x, fork_y), (x, tops[-1] - 0.4))
        _box(axes, x, tops[-1], text, "center")
    return as_plot(axes, "flow", "The flow of cases through the study.")


def _lines(text: str) -> int:
    return len(text.splitlines())


def _box(axes: Any, x: float, y: float, text: str, align: str) -> None:
    frame = {"boxstyle": "square,pad=0.5", "facecolor": "white", "linewidth": 0.8}
    axes.text(x, y, text, ha=align, va="top", fontsize=9, bbox=frame, parse_math=False)


def _arrow(axes: Any, start: tuple[float, float], end: tuple[float, float]) -> None:
    style = {"arrowstyle": "->", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=style)
