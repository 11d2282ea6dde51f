"""Whose image a volume node holds. The patient is known by ID, never by name."""

from contextlib import suppress

from xraycad.errors import InputError
from xraycad.scene.nodes import Node, recall, remember, source_file


def identity_of(node: Node) -> dict[str, str]:
    """The `patient` and the `date` in the node's DICOM file. Each is empty if it is unknown.

    They are kept on the node, because the files of a saved scene do not hold them.
    """
    if (identity := recall(node, "identity")) is not None:
        return dict(identity)
    identity = {"patient": "", "date": ""}
    if path := source_file(node):
        from xraycad.imaging.formats import dicom, discovery

        with suppress(InputError):
            if discovery.kind_of(path) is discovery.Kind.DICOM:
                header = dicom.read_header(path)
                identity = {
                    "patient": dicom.text(header, "PatientID"),
                    "date": dicom.date_of(header),
                }
        remember(node, "identity", identity)
    return identity
