"""A screened radiograph for a PACS: a structured report and a picture."""

from os import PathLike
from pathlib import Path

from PIL.Image import Image

from xraycad.errors import InputError, as_path, expect
from xraycad.imaging.catalogue import stem_of
from xraycad.imaging.fingerprint import CaseIdentity, fingerprint
from xraycad.imaging.formats.dicom import Instance, exam_of, read_header
from xraycad.imaging.formats.discovery import Kind, kind_of
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_radiograph
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pictures import HEAT_LEGEND, film_picture, overlay_picture
from xraycad.pneumo.pipeline import Screening
from xraycad.status import Status
from xraycad.study.export.content import DICOM, NO_UNITS, Concept, Findings, Statement
from xraycad.study.export.source import check_references, file_bytes
from xraycad.study.io.result_folder import ResultFolder

FILES = {DICOM: (".sr.dcm", ".sc.dcm")}
_LUNG = Concept("39607008", "Lung", "SCT")
_SIDES = {"R": Concept("24028007", "Right", "SCT"), "L": Concept("7771000", "Left", "SCT")}
_LEVELS = {
    "U": Concept("281392002", "Upper zone of lung", "SCT"),
    "M": Concept("281393007", "Middle zone of lung", "SCT"),
    "L": Concept("281394001", "Lower zone of lung", "SCT"),
}
_SCORE, _THRESHOLD = Concept("score", "Score"), Concept("threshold", "Threshold of the score")
_INDEX = Concept("opacity-index", "Opacity index, which is not a finding")
_NOT_NORMAL = "A score below the threshold does not show that a radiograph is normal."


def export(
    screening: Screening, image: str | PathLike[str], out: str | PathLike[str]
) -> list[Path]:
    """Write a DICOM structured report and a secondary capture, which are named after the image.

    Args:
        screening: the result of `screen`. If its status is `failed`, there is no capture.
        image: the DICOM file that was screened.
        out: the folder to write in.

    Returns:
        The files that were written.

    Raises:
        InputError: if the image is not a DICOM file, or is not the one that was screened.
        OutputError: if the files cannot be written, or would overwrite the user's work.
    """
    expect(screening, Screening, "The first argument must be a Screening")
    image = as_path(image, "The image")
    return write_exports(screening, read_radiograph(image), image, as_path(out, "`out`"))


def write_exports(
    screening: Screening, radiograph: Radiograph, image: Path, out: Path
) -> list[Path]:
    """See `export`. `radiograph` holds the pixels of `image`."""
    files = export_files(screening, radiograph, image, stem_of(image))
    return ResultFolder(out, [CaseIdentity(screening.fingerprint)]).write_exports(files)


def export_files(
    screening: Screening, radiograph: Radiograph, image: Path, stem: str, film: Image | None = None
) -> dict[str, bytes]:
    """The content of each file, by its name. `film` is the `film_picture`, if it is drawn."""
    if kind_of(image) is not Kind.DICOM:
        raise InputError(
            f"A DICOM export must refer to its source image, but {image.name} is not a DICOM file."
        )
    header = read_header(image)
    check_references(header, [instance := Instance.of(header)])
    exam = [screening.case[name] for name in ("patient_id", "study_date", "accession")]
    is_same = fingerprint(radiograph.pixels) == screening.fingerprint
    if (
        not is_same
        or exam != list(exam_of(header).values())
        or radiograph.uid not in ("", instance.uid)
    ):
        raise InputError(f"{image.name} is not the radiograph that was screened.")
    # highdicom takes half a second to load.
    from xraycad.study.export.picture import secondary_capture
    from xraycad.study.export.structured_report import radiograph_report

    more_notes = [_NOT_NORMAL] if screening.finding else []
    outcome = screening.finding or "not scored"
    statement = Statement.of("chest", outcome, screening, screening.model, *more_notes)
    made = [radiograph_report(header, instance, statement, _findings(screening))]
    if screening.chest:
        film = film or film_picture(radiograph, screening.chest)
        shown = overlay_picture(film, screening, _caption(screening, statement))
        made.append(secondary_capture(header, instance, statement, shown))
    return {
        stem + end: file_bytes(one, header) for end, one in zip(FILES[DICOM], made, strict=False)
    }


def _caption(screening: Screening, statement: Statement) -> list[str]:
    """A viewer may show the picture alone, so it has to say everything."""
    lines = [*statement.sentences, HEAT_LEGEND]
    if screening.model and screening.finding:
        numbers = f"{screening.score:.3f}, and the threshold is {screening.model.threshold:.3f}"
        return [f"XRayCAD: {_finding(screening)}", f"The score is {numbers}.", *lines]
    if screening.status is Status.REVIEW:
        return ["XRayCAD: review needed", *lines]
    return ["XRayCAD: checked, but not scored", *lines]


def _finding(screening: Screening) -> str:
    assert screening.model
    return f"{screening.finding}{' (demonstration)' if screening.model.demonstration else ''}"


def _findings(screening: Screening) -> list[Findings]:
    """Without a finding, the scores are left out too, because a reader would take them for one."""
    numbers = [(_INDEX, screening.opacity_index, NO_UNITS)]
    classes, zone_scores = {}, screening.zone_scores if screening.finding else {}
    if screening.model and screening.finding:
        numbers += [
            (_SCORE, screening.score, NO_UNITS),
            (_THRESHOLD, screening.model.threshold, NO_UNITS),
        ]
        answer = Concept(screening.finding.replace(" ", "-"), _finding(screening))
        classes[Concept("finding", "Finding for pneumoconiosis")] = answer
    if grade := screening.estimated_profusion:
        classes[Concept("profusion", "Estimated profusion")] = Concept(grade, grade)
    findings = [Findings("Both lungs", (_LUNG, None), numbers, classes)]
    for zone in ZONES if screening.chest else ():
        numbers = [
            (_INDEX, screening.zone_indices[zone], NO_UNITS),
            (_SCORE, zone_scores.get(zone), NO_UNITS),
        ]
        findings.append(Findings(f"Zone {zone}", (_LEVELS[zone[1]], _SIDES[zone[0]]), numbers))
    return findings
