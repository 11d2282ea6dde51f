"""What a mask file remembers of the result that it came from, until it is edited.

The seal is short enough for a field of a NIfTI header. Some editors copy such fields into the
corrected file, so the seal begins with a hash of the voxels.
"""

import re
from dataclasses import replace

from xraycad.imaging.volume import Mask

_DIGITS = 7
_SEAL = re.compile(rf"([0-9a-f]{{{_DIGITS}}}) (ok|rv)(?: (-?[\d.]+(?:e[+-]\d+)?))?")


def seal_of(mask: Mask) -> str:
    """Up to 23 characters for `needs_review` and `saved_grey`, or none if neither is set."""
    if not (mask.needs_review or mask.saved_grey):
        return ""
    seal = f"{mask.digest[:_DIGITS]} {'rv' if mask.needs_review else 'ok'}"
    if mask.saved_grey and mask.saved_grey[0] == mask.digest:
        seal += f" {mask.saved_grey[1]:.6g}"
    return seal


def with_seal(mask: Mask, seal: str) -> Mask:
    """The mask with what a seal says, if that is its own seal."""
    found = _SEAL.fullmatch(seal)
    if not found or not mask.digest.startswith(found[1]):
        return mask
    saved_grey = (mask.digest, float(found[3])) if found[3] else None
    return replace(mask, needs_review=found[2] == "rv", saved_grey=saved_grey)
