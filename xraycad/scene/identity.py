"""Whose image a volume node holds. The patient is known by ID, never by name."""

from contextlib import suppress

from xraycad.errors import InputError
from xraycad.scene.nodes import Node, recall, remember, source_file


def identity_of(node: Node) -> dict[str, str]:
    """The `patient`, `date` and `accession` in the node's DICOM file, or empty strings.

    They are kept on the node, because the files of a saved scene do not hold them.
    """
    identity = {"patient": "", "date": "", "accession": ""}
    if (kept := recall(node, "identity")) is not None:
        return identity | dict(kept)
    if path := source_file(node):
        from xraycad.imaging.formats import dicom, discovery

        with suppress(InputError):
            if discovery.kind_of(path) is discovery.Kind.DICOM:
                identity |= dicom.exam_of(dicom.read_header(path))
                identity["patient"] = identity.pop("patient_id")
        remember(node, "identity", identity)
    return identity
