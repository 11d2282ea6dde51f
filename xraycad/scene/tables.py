"""Rows of results to table nodes and back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk

from xraycad.scene.nodes import Node, link, linking_to, new_node, put_beside


def table_for(owner: Node) -> Node:
    """The table of a node's results, if it has one."""
    return next(linking_to(owner, "results", "vtkMRMLTableNode"), None)


def put_rows(owner: Node, columns: Mapping[str, type], rows: Sequence[Mapping[str, Any]]) -> Node:
    """Fill a node's table, whose columns are of `float` or `str`. None is left blank."""
    if (node := table_for(owner)) is None:
        node = new_node("vtkMRMLTableNode", f"{owner.GetName()} results")
        link(node, "results", owner)
        put_beside(node, owner)
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name, kind in columns.items():
            column = vtk.vtkDoubleArray() if kind is float else vtk.vtkStringArray()
            column.SetName(name)
            blank = math.nan if kind is float else ""
            for cell in (row.get(name) for row in rows):
                column.InsertNextValue(blank if cell is None else kind(cell))
            node.GetTable().AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
        node.Modified()
    return node


def rows_of(owner: Node) -> list[dict[str, Any]]:
    """What `put_rows` wrote."""
    if (node := table_for(owner)) is None:
        return []
    columns = [node.GetTable().GetColumn(n) for n in range(node.GetNumberOfColumns())]
    return [
        {column.GetName(): _cell(column.GetValue(row)) for column in columns}
        for row in range(node.GetNumberOfRows())
    ]


def _cell(value: str | float) -> str | float | None:
    return None if value == "" or (isinstance(value, float) and math.isnan(value)) else value
