"""Measurement reports, after DICOM's template TID 1500."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
from pydicom import Dataset

from xraycad.imaging.formats.dicom import MANUFACTURER, Instance
from xraycad.study.export.content import OWN_SCHEME, Concept, Findings, Statement
from xraycad.study.export.source import evidence_of, new_series, stand_in, uid_for

LESION = Concept("52988006", "Lesion", "SCT")
_CT = Concept("25045-6", "CT unspecified body region", "LN")
_RADIOGRAPHY = Concept("43468-8", "XR unspecified body region", "LN")
_DEVICE, _COMMENT = Concept("121007", "Device", "DCM"), Concept("121106", "Comment", "DCM")
_STATUS, _MODEL = Concept("status", "Status"), Concept("model", "Model")


def coded(concept: Concept) -> hd.sr.CodedConcept:
    """A concept in highdicom's form."""
    return hd.sr.CodedConcept(concept.value, concept.scheme, concept.meaning)


def lesion_report(
    header: Dataset,
    slices: Sequence[Instance],
    segmentation: Dataset,
    statement: Statement,
    findings: Findings,
) -> Dataset:
    """A report about the only segment of a segmentation of some slices."""
    own = Instance.of(segmentation)
    series = hd.sr.SourceSeriesForSegmentation(slices[0].series_uid)
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        referenced_segment=hd.sr.ReferencedSegment(own.class_uid, own.uid, 1, source_series=series),
        finding_type=coded(LESION),
        **_group(findings, segmentation.SegmentSequence[0].TrackingUID),
    )
    return _report(header, [*slices, own], _CT, statement, [group], [findings, own.uid])


def radiograph_report(
    header: Dataset, image: Instance, statement: Statement, findings: Sequence[Findings]
) -> Dataset:
    """A report about one image. The first of the findings is about the whole image."""
    source = [hd.sr.SourceImageForMeasurementGroup(image.class_uid, image.uid)]
    groups = [
        hd.sr.MeasurementsAndQualitativeEvaluations(
            source_images=None if n else source, **_group(one, uid_for(image.uid, one.name))
        )
        for n, one in enumerate(findings)
    ]
    return _report(header, [image], _RADIOGRAPHY, statement, groups, findings)


def _group(findings: Findings, tracking_uid: str) -> dict[str, Any]:
    site, side = findings.site
    return {
        "tracking_identifier": hd.sr.TrackingIdentifier(tracking_uid, findings.name),
        "finding_sites": [hd.sr.FindingSite(coded(site), side and coded(side))],
        "measurements": [
            hd.sr.Measurement(coded(quantity), float(f"{value:.8g}"), coded(unit))
            for quantity, value, unit in findings.numbers
            if value is not None
        ],
        "qualitative_evaluations": [
            hd.sr.QualitativeEvaluation(coded(question), coded(answer))
            for question, answer in findings.classes.items()
            if answer is not None
        ],
    }


def _report(
    header: Dataset,
    evidence: Sequence[Instance],
    procedure: Concept,
    statement: Statement,
    groups: Sequence[Any],
    content: object,
) -> Dataset:
    status = Concept(statement.status.value, statement.status.value)
    items = groups[0][0].ContentSequence
    # Viewers show the items in this order, and the status must come before the numbers.
    first = next((n for n, item in enumerate(items) if item.ValueType == "NUM"), len(items))
    remarks = [
        hd.sr.CodeContentItem(coded(_STATUS), coded(status), "CONTAINS"),
        hd.sr.TextContentItem(coded(_MODEL), statement.model, "CONTAINS"),
        *(hd.sr.TextContentItem(coded(_COMMENT), one, "CONTAINS") for one in statement.sentences),
    ]
    groups[0][0].ContentSequence = [*items[:first], *remarks, *items[first:]]
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid_for("device"), MANUFACTURER)
    observer = hd.sr.ObserverContext(coded(_DEVICE), device)
    tree = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=observer), coded(procedure), groups
    )
    source = stand_in(header, evidence[0])
    report = hd.sr.EnhancedSR(
        [source, *(evidence_of(header, instance) for instance in evidence[1:])],
        tree[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(OWN_SCHEME, MANUFACTURER)],
        **new_series("report", header, statement, evidence, content),
    )
    listed = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    listed.ReferencedSOPSequence[0].ReferencedSOPClassUID = evidence[0].class_uid
    return report
