"""Whose images a DICOM segmentation was drawn on."""

from dataclasses import dataclass

from xraycad.errors import InputError


@dataclass(frozen=True)
class Origin:
    """What identifies some images. An empty field is unknown, and matches any other.

    Attributes:
        patient_id: the Patient ID.
        study_uid: the Study Instance UID.
        frame_uid: the Frame of Reference UID.
        image_uids: the SOP Instance UIDs.
    """

    patient_id: str = ""
    study_uid: str = ""
    frame_uid: str = ""
    image_uids: frozenset[str] = frozenset()

    def check_fits(self, other: "Origin") -> None:
        """Refuse a segmentation of other images. Another series in the same space is accepted."""
        for name, own, others in (
            ("Patient ID", self.patient_id, other.patient_id),
            ("Study Instance UID", self.study_uid, other.study_uid),
            ("Frame of Reference UID", self.frame_uid, other.frame_uid),
        ):
            if own and others and own != others:
                raise InputError(
                    f"The segmentation was drawn on another image: its {name} differs."
                )
        if self.frame_uid and other.frame_uid:
            return
        if self.image_uids and other.image_uids and self.image_uids.isdisjoint(other.image_uids):
            raise InputError(
                "The segmentation was drawn on another image: it refers to other files."
            )
