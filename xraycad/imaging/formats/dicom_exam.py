"""What a DICOM header says about the view, the processing and the patient of a radiograph."""

import re

from pydicom import Dataset, uid

from xraycad.imaging.formats.dicom import date_in, text

ADULT_YEARS = 18
# By words, and by the current and the retired SNOMED codes of DICOM's context group 4010.
_VIEWS = {
    "OBLIQUE": r"\bOBL|399182000|R-102C1|399135007|R-10220|399356000|R-40985",
    "LATERAL": r"\bLAT(ERAL\w*)?\b|侧位|399067008|R-102CD|399173006|R-10236|399198007|R-10232",
    "AP": r"\bA[ ./-]?P\b|ANTERI?O\w*[ -]?(TO )?POSTERIOR|(?<!后)前后位|399348003|R-10206",
    "PA": r"\bP[ ./-]?A\b|POSTERI?O\w*[ -]?(TO )?ANTERIOR|后前位|272479007|R-40888|R-10214",
}
SIDE_VIEWS = (
    *("LL", "RL", "LAT", "LATERAL", "LLD", "RLD"),
    *("LLO", "RLO", "LAO", "RAO", "LPO", "RPO", "OBLIQUE"),
)
_CHEST = re.compile(
    r"CHEST|TH?ORA[XCK]|T.RAX|LUNG|PULM|POUMON|BRUST|PECHO|PEITO|\bOGK\b|\bCXR|胸|肺"
    r"|51185008|816094009|43799004|39607008|T-D3000|T-28000"
)
_NOT_STATED = re.compile(r"UNKNOWN|UNSPECIFIED|ANON|REMOVED|OTHER|NONE|DEFAULT|^N/?A$|^[X\W]*$")
_TISSUE_REMOVED = re.compile(
    r"\bBONES?\b|BONELESS|SUPPRESS|SUBTRACT|SOFT ?TISSUE|(DUAL|LOW|HIGH)[ -]?ENERGY|\bBSI\b"
    r"|CLEARREAD|SOFTVIEW|TOMOSYNTH|去骨|骨抑制|减影|双能"
)
# Comments also mention ordinary bone and soft tissue filters, so fewer words count there.
_BONE_SUPPRESSED = re.compile(r"(BONE|RIB)S?[ -]?(SUPPRESS|SUBTRACT|REMOV)|去骨|骨抑制")
_PROCESSING = "AcquisitionDeviceProcessingDescription"
_UNITS_A_YEAR = {"D": 365.25, "W": 52.18, "M": 12}


def view_of(header: Dataset) -> str:
    """The view, such as PA, AP or LL. If attributes disagree, the one least like PA is used."""
    position = text(header, "ViewPosition").upper()
    if position in SIDE_VIEWS:
        return position
    stated = _words(header, "ViewPosition", "ViewCodeSequence")
    for view, pattern in _VIEWS.items():
        if re.search(pattern, stated):
            return view
    # A description often lists all the views of an examination, so it counts only for AP.
    described = _words(header, "SeriesDescription")
    if not stated and not re.search(f"{_VIEWS['AP']}|{_VIEWS['PA']}", described):
        described = _words(header, "ProtocolName", _PROCESSING)
    if re.search(_VIEWS["AP"], described) and not re.search(_VIEWS["PA"], described):
        return "AP"
    return position


def reasons_in_header(header: Dataset) -> list[str]:
    """Why the image may not be a standard chest radiograph of an adult."""
    reasons = []
    sop_class = uid.UID(text(header, "SOPClassUID")).name
    intent = _words(header, "PresentationIntentType") or sop_class.upper()
    if "FOR PROCESSING" in intent:
        reasons.append(
            "This is a raw FOR PROCESSING image. Use the FOR PRESENTATION image instead."
        )
    derivation = ("ImageType", "SeriesDescription", "DerivationDescription")
    derived = _words(header, *derivation, "DerivationCodeSequence")
    remarks = _words(header, _PROCESSING, "ImageComments")
    if _TISSUE_REMOVED.search(derived) or _BONE_SUPPRESSED.search(remarks):
        reasons.append(
            "The header describes a bone-suppressed, dual-energy or subtracted image. Use the "
            "standard radiograph instead."
        )
    for keyword in ("BodyPartExamined", "AnatomicRegionSequence"):
        part = _words(header, keyword)
        if not _NOT_STATED.search(part) and ("SPINE" in part or not _CHEST.search(part)):
            reasons.append("The header names a body part other than the chest.")
            break
    if (years := _age_years(header)) is not None and years < ADULT_YEARS:
        reasons.append(
            f"The patient's age is under {ADULT_YEARS} years. The ILO and GBZ classifications are "
            "for adults."
        )
    age = _words(header, "PatientAge")
    if years is None and not age[:1].isdigit() and not _NOT_STATED.search(age):
        reasons.append(
            "The patient's age in the header cannot be read. Check that the patient is an adult."
        )
    return reasons


def _words(header: Dataset, *keywords: str) -> str:
    """Fields, and the values and meanings of code sequences, in capitals."""
    parts = []
    for keyword in keywords:
        if keyword.endswith("Sequence"):
            parts += [text(code, "CodeValue", "CodeMeaning") for code in header.get(keyword) or []]
        else:
            parts.append(text(header, keyword))
    return " ".join(parts).upper().replace("_", " ").strip()


def _age_years(header: Dataset) -> float | None:
    """Anonymisers write an age of 0, or a birth date in 1900 or on the day of the study."""
    stated = re.match(r"(\d+(?:\.\d+)?) *([DWM]?)", text(header, "PatientAge").upper())
    if stated and float(stated[1]) > 0:
        return float(stated[1]) / _UNITS_A_YEAR.get(stated[2], 1)
    born = date_in(header, "PatientBirthDate")
    taken = date_in(header, "StudyDate", "AcquisitionDate", "SeriesDate", "ContentDate")
    if born is None or taken is None or born.year <= 1901 or born >= taken:
        return None
    if (born.year, born.month, born.day) == (taken.year, 1, 1):  # only a year was kept or made up
        return None
    return ((taken - born).days + 1) / _UNITS_A_YEAR["D"]
