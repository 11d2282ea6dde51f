"""A picture of a result as a DICOM secondary capture."""

import hashlib

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from xraycad.imaging.formats.dicom import Instance
from xraycad.study.export.content import Statement
from xraycad.study.export.source import new_series, reference_to, tidy_source


def secondary_capture(
    header: Dataset, image: Instance, statement: Statement, picture: Image.Image
) -> Dataset:
    """Make a capture from an RGB picture of an upright frontal chest. It is stored as a JPEG."""
    source, pixels = tidy_source(header, image), np.asarray(picture)
    capture = hd.sc.SCImage(
        pixels,
        "YBR_FULL_422",
        bits_allocated=8,  # highdicom 0.29 deprecates this, but Slicer's version requires it
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=source.StudyInstanceUID,
        transfer_syntax_uid=uid.JPEGBaseline8Bit,
        **new_series("picture", source, statement, hashlib.sha256(pixels).hexdigest()),
    )
    capture.copy_patient_and_study_information(source)
    capture.ConversionType, capture.BodyPartExamined = "WSD", "CHEST"
    capture.LossyImageCompression, capture.LossyImageCompressionMethod = "01", "ISO_10918_1"
    capture.LossyImageCompressionRatio = f"{pixels.size / len(capture.PixelData):.1f}"
    capture.ImageComments = " ".join(statement.sentences)
    capture.SourceImageSequence = [reference_to(image)]
    return capture
