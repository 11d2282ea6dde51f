"""Filing a new DICOM object under the patient and the study of its source."""

import io
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from pydicom import Dataset, uid
from pydicom.charset import convert_encodings

import xraycad
from xraycad.errors import InputError
from xraycad.imaging.formats.dicom import MANUFACTURER, Instance, date_in, text
from xraycad.study.export.content import Statement

_MATCHED = ("PatientName", "PatientID", "AccessionNumber")
_LONGEST = {"StudyID": 16, "ReferringPhysicianName": 64}
_LONGEST_IF_STATED = {"IssuerOfPatientID": 64, "StudyDescription": 64}
_TEXTS = ("LO", "LT", "SH", "ST", "UT")
_SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}
_SERIES_NUMBERS = {"segmentation": 9001, "report": 9002, "picture": 9003}


def check_references(header: Dataset, instances: Sequence[Instance]) -> None:
    """Refuse a source to which no other object can refer, or any if highdicom is missing."""
    if not find_spec("highdicom"):
        raise InputError("A DICOM export needs highdicom. Install it with: pip install highdicom")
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


def stand_in(header: Dataset, instance: Instance) -> Dataset:
    """A source with a blank patient and the class of a CT slice, which highdicom always accepts."""
    source = evidence_of(header, instance)
    source.SOPClassUID, source.Modality = uid.CTImageStorage, "CT"
    for keyword in _identity_of(header):
        setattr(source, keyword, "")
    return source


def _identity_of(header: Dataset) -> dict[str, Any]:
    """The patient and the study. What a PACS matches on is copied exactly, even if invalid."""
    identity = {keyword: header.get(keyword) or "" for keyword in _MATCHED}
    for keyword, longest in (_LONGEST | _LONGEST_IF_STATED).items():
        if (value := text(header, keyword)) or keyword in _LONGEST:
            identity[keyword] = value[:longest]
    for keyword in ("PatientBirthDate", "StudyDate"):
        date = date_in(header, keyword)
        identity[keyword] = date.isoformat().replace("-", "") if date else ""
    stated = text(header, "StudyTime").replace(":", "")
    time = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", stated)
    identity["StudyTime"] = time[0] if time else ""
    identity["PatientSex"] = _SEXES.get(text(header, "PatientSex").upper(), "")
    return identity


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
    kind: str, header: Dataset, statement: Statement, *content: object
) -> dict[str, Any]:
    """The arguments with which highdicom makes the only object of a series of ours."""
    key = kind, str(_identity_of(header)), text(header, "StudyInstanceUID"), statement, content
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


def file_bytes(dataset: Dataset, header: Dataset) -> bytes:
    """The file of an object, under the patient and the study of a source.

    It keeps the source's character set, so that a name has the same bytes even if that is wrong.
    """
    identity = _identity_of(header)
    own_texts = [
        item for item in dataset.iterall() if item.VR in _TEXTS and isinstance(item.value, str)
    ]
    if not all(str(value).isascii() for value in identity.values()):
        codec = "ascii"
        if stated := header.get("SpecificCharacterSet"):
            dataset.SpecificCharacterSet, codec = stated, convert_encodings(stated)[0]
        for item in own_texts:
            item.value = item.value.encode(codec, "replace").decode(codec)
    elif not all(item.value.isascii() for item in own_texts):
        dataset.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in identity.items():
        setattr(dataset, keyword, value)
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
