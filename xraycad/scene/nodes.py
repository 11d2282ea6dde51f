"""Making and finding nodes, and what they remember in a saved scene."""

import json
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import slicer

from xraycad.errors import InputError

Node = Any  # Slicer ships no types
_PREFIX = "XRayCAD."


def free_name(name: str) -> str:
    """A name that no node has. Slicer's own function also avoids those of removed nodes."""
    names = chain([name], (f"{name}_{n}" for n in count(1)))
    return next(free for free in names if slicer.mrmlScene.GetFirstNodeByName(free) is None)


def new_node(class_name: str, name: str) -> Node:
    """Add a node to the scene, with a name that no other node has."""
    return slicer.mrmlScene.AddNewNodeByClass(class_name, free_name(name))


def put_beside(node: Node, neighbour: Node) -> None:
    """File a node under the same study or folder as another, in Slicer's subject hierarchy."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(neighbour):
        hierarchy.CreateItem(hierarchy.GetItemParent(item), node)


def add_unlisted(node: Node, name: str) -> Node:
    """Add a node that is only for display. No selector offers it, and no scene saves it."""
    node.SetName(name)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


def is_present(node: Node) -> bool:
    """False once a node has been deleted, or its scene closed."""
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def require(node: Node, class_name: str, what: str) -> None:
    """Refuse anything but a node of this class."""
    if not (isinstance(node, slicer.vtkMRMLNode) and node.IsA(class_name)):
        raise InputError(f"Choose {what}.")


def remember(node: Node, key: str, value: Any) -> None:
    """Store a value as JSON in an attribute of the node."""
    node.SetAttribute(_PREFIX + key, json.dumps(value))


def recall(node: Node, key: str, default: Any = None) -> Any:
    """The value that `remember` stored, or `default`."""
    stored = node and node.GetAttribute(_PREFIX + key)
    return json.loads(stored) if stored else default


def link(node: Node, role: str, target: Node) -> None:
    """Store a node reference, which stays valid when a scene is imported with other IDs."""
    node.SetNodeReferenceID(_PREFIX + role, target and target.GetID())


def linked(node: Node, role: str) -> Node:
    """The target of `link`, or None."""
    return node and node.GetNodeReference(_PREFIX + role)


def linking_to(target: Node, role: str, class_name: str) -> Iterator[Node]:
    """The nodes of a class whose link leads to the target, newest first."""
    for node in reversed(slicer.util.getNodesByClass(class_name)):
        if target is not None and linked(node, role) == target:
            yield node


def source_file(node: Node) -> Path | None:
    """The file that a volume was loaded from, if it is still there."""
    uids = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    storage = node.GetStorageNode()
    names = [
        recall(node, "file"),
        uids and slicer.dicomDatabase and slicer.dicomDatabase.fileForInstance(uids[0]),
        storage and storage.GetFileName(),
    ]
    return next((Path(name) for name in names if name and Path(name).is_file()), None)
