"""Filing a new DICOM object under the patient and the study of its source."""

import io
import re
from collections.abc import Sequence
from typing import Any

from pydicom import Dataset, uid

import xraycad
from xraycad.errors import InputError
from xraycad.imaging.formats.dicom import MANUFACTURER, Instance, date_in, text
from xraycad.study.export.content import Statement

_COPIED = (
    *("PatientName", "PatientID", "StudyInstanceUID"),
    *("AccessionNumber", "StudyID", "ReferringPhysicianName"),
)
_COPIED_IF_STATED = ("IssuerOfPatientID", "StudyDescription")
_SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}
_SERIES_NUMBERS = {"segmentation": 9001, "report": 9002, "picture": 9003}


def check_references(header: Dataset, instances: Sequence[Instance]) -> None:
    """Refuse a source to which no other object can refer."""
    for name, values in {
        "Study Instance UID": [text(header, "StudyInstanceUID")],
        "Series Instance UID": [instance.series_uid for instance in instances],
        "SOP Instance UID": [instance.uid for instance in instances],
        "SOP Class UID": [instance.class_uid for instance in instances],
    }.items():
        if not all(values):
            raise InputError(
                f"A DICOM result must refer to its source, but the source has no {name}. Export "
                "the images from the scanner or the PACS again."
            )


def tidy_source(header: Dataset, instance: Instance) -> Dataset:
    """The source's patient and study in the valid form that highdicom needs.

    What a PACS matches on is copied exactly. A date, a time or a sex that cannot be read is left
    blank. The class is that of a CT slice, because highdicom refuses classes that it does not know.
    """
    source = evidence_of(header, instance)
    source.SOPClassUID, source.Modality = uid.CTImageStorage, "CT"
    for keyword in _COPIED:
        setattr(source, keyword, text(header, keyword))
    for keyword in _COPIED_IF_STATED:
        if value := text(header, keyword):
            setattr(source, keyword, value[:64])
    for keyword in ("PatientBirthDate", "StudyDate"):
        date = date_in(header, keyword)
        setattr(source, keyword, date.isoformat().replace("-", "") if date else "")
    stated = text(header, "StudyTime").replace(":", "")
    time = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", stated)
    source.StudyTime = time[0] if time else ""
    source.PatientSex = _SEXES.get(text(header, "PatientSex").upper(), "")
    return source


def evidence_of(header: Dataset, instance: Instance) -> Dataset:
    """The four UIDs of one file of the study."""
    evidence = Dataset()
    evidence.StudyInstanceUID = text(header, "StudyInstanceUID")
    evidence.SeriesInstanceUID = instance.series_uid
    evidence.SOPClassUID, evidence.SOPInstanceUID = instance.class_uid, instance.uid
    return evidence


def reference_to(instance: Instance) -> Dataset:
    """An item of a sequence of references."""
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = instance.class_uid, instance.uid
    return item


def uid_for(*content: object) -> str:
    """The same result gets the same UID, so that a PACS never holds it twice."""
    return uid.generate_uid(entropy_srcs=[repr([xraycad.__version__, *content])])


def new_series(
    kind: str, source: Dataset, statement: Statement, *content: object
) -> dict[str, Any]:
    """The arguments with which highdicom makes the only object of a series of ours."""
    key = kind, [str(element.value) for element in source], statement, content
    return {
        "series_instance_uid": uid_for("series", key),
        "series_number": _SERIES_NUMBERS[kind],
        "series_description": statement.title,
        "sop_instance_uid": uid_for("instance", key),
        "instance_number": 1,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": xraycad.__version__,
        "device_serial_number": "none",
        "content_qualification": "RESEARCH",
    }


def file_bytes(dataset: Dataset) -> bytes:
    """The file of an object. Its texts are in UTF-8, unless ASCII is enough."""
    texts = (str(item.value) for item in dataset.iterall() if item.VR not in ("SQ", "OB", "OW"))
    if not all(map(str.isascii, texts)):
        dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
