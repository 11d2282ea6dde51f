"""A picture of a result as a DICOM secondary capture."""

import hashlib
import warnings

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset, uid

from xraycad.imaging.formats.dicom import Instance, text
from xraycad.study.export.content import Statement
from xraycad.study.export.source import new_series, reference_to


def secondary_capture(
    header: Dataset, image: Instance, statement: Statement, picture: Image.Image
) -> Dataset:
    """Make a capture from an RGB picture of an upright frontal chest. It is stored as a JPEG."""
    pixels = np.asarray(picture)
    # highdicom 0.29 deprecates `bits_allocated`, but the version in Slicer requires it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        capture = hd.sc.SCImage(
            pixels,
            "YBR_FULL_422",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            study_instance_uid=text(header, "StudyInstanceUID"),
            transfer_syntax_uid=uid.JPEGBaseline8Bit,
            **new_series("picture", header, statement, image, hashlib.sha256(pixels).hexdigest()),
        )
    capture.ConversionType, capture.BodyPartExamined = "WSD", "CHEST"
    capture.LossyImageCompression, capture.LossyImageCompressionMethod = "01", "ISO_10918_1"
    capture.LossyImageCompressionRatio = f"{pixels.size / len(capture.PixelData):.1f}"
    capture.ImageComments = " ".join(statement.sentences)
    capture.SourceImageSequence = [reference_to(image)]
    return capture
