"""The parts of the ILO form besides profusion: shape and size, the pleura and the symbols."""

import re
from collections.abc import Iterator, Mapping

from xraycad.errors import InputError
from xraycad.study.io.columns import normalised

SHAPES = tuple("pqrstu")
SYMBOLS = {
    "aa": "atherosclerotic aorta",
    "at": "apical pleural thickening",
    "ax": "coalescence of small opacities",
    "bu": "bullae",
    "ca": "cancer, other than mesothelioma",
    "cg": "calcified nodules or nodes that are not pneumoconiotic",
    "cn": "calcification in small pneumoconiotic opacities",
    "co": "abnormal size or shape of the heart",
    "cp": "cor pulmonale",
    "cv": "cavity",
    "di": "marked distortion of a structure in the chest",
    "ef": "pleural effusion",
    "em": "emphysema",
    "es": "eggshell calcification of lymph nodes",
    "fr": "fractured ribs",
    "hi": "enlarged lymph nodes that are not calcified",
    "ho": "honeycomb lung",
    "id": "ill-defined diaphragm",
    "ih": "ill-defined heart border",
    "kl": "septal (Kerley) lines",
    "me": "mesothelioma",
    "pa": "plate atelectasis",
    "pb": "parenchymal bands",
    "pi": "pleural thickening of a fissure",
    "px": "pneumothorax",
    "ra": "rounded atelectasis",
    "rp": "rheumatoid pneumoconiosis",
    "tb": "tuberculosis",
    "od": "another disease or abnormality",
}
_SIDES, _EXTENTS, _WIDTHS = ("R", "L", "RL"), ("1", "2", "3"), ("a", "b", "c")
# Each field of the pleural part, with its choices. A field that is left out is negative.
PLEURA: Mapping[str, tuple[str, ...]] = {
    "plaque_in_profile": _SIDES,
    "plaque_face_on": _SIDES,
    "plaque_diaphragm": _SIDES,
    "plaque_other_site": _SIDES,
    "plaque_calcification": _SIDES,
    "plaque_extent_right": _EXTENTS,
    "plaque_extent_left": _EXTENTS,
    "plaque_width_right": _WIDTHS,
    "plaque_width_left": _WIDTHS,
    "angle_obliteration": _SIDES,
    "diffuse_in_profile": _SIDES,
    "diffuse_face_on": _SIDES,
    "diffuse_calcification": _SIDES,
    "diffuse_extent_right": _EXTENTS,
    "diffuse_extent_left": _EXTENTS,
    "diffuse_width_right": _WIDTHS,
    "diffuse_width_left": _WIDTHS,
}
NOTHING = ("", "-", "no", "none", "0")


def parse_shape_size(text: str) -> str:
    """The primary and the secondary letter, as "q/t". One letter stands for both."""
    if (text := normalised(text)) in NOTHING:
        return ""
    if not (match := re.fullmatch(r"([p-u])(?: ?[/-]? ?([p-u]))?", text)):
        raise InputError("Write the shape and size as two of the letters p to u, such as q/t.")
    return f"{match[1]}/{match[2] or match[1]}"


def parse_symbols(text: str) -> tuple[str, ...]:
    """The symbols of a list such as "em, tb", in the order of the form."""
    typed = set(re.split(r"[\s,;/+]+", normalised(text))) - set(NOTHING)
    if unknown := sorted(typed - set(SYMBOLS)):
        raise InputError(f"'{unknown[0]}' is not an ILO symbol. They are: {' '.join(SYMBOLS)}.")
    return tuple(symbol for symbol in SYMBOLS if symbol in typed)


def parse_pleura(text: str) -> dict[str, str]:
    """The fields of a list such as "plaque_face_on=R; plaque_extent_right=2"."""
    pleura: dict[str, str] = {}
    for part in re.split(r"[;,]", normalised(text)):
        name, _, typed = (word.strip() for word in part.partition("="))
        if name in NOTHING:
            continue
        if name not in PLEURA:
            raise InputError(f"'{name}' is not a pleural field. They are: {', '.join(PLEURA)}.")
        choices = {"".join(sorted(choice.lower())): choice for choice in PLEURA[name]}
        if (choice := choices.get("".join(sorted(typed)))) is None:
            raise InputError(f"The field {name} must be one of {', '.join(PLEURA[name])}.")
        if pleura.setdefault(name, choice) != choice:
            if PLEURA[name] != _SIDES:
                raise InputError(f"The field {name} has two values. Give it only one.")
            pleura[name] = "RL"
    return pleura


def pleura_text(pleura: Mapping[str, str]) -> str:
    """The list that `parse_pleura` reads."""
    return "; ".join(f"{name}={pleura[name]}" for name in PLEURA if name in pleura)


def pleura_questions(pleura: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each part of the pleural findings that contradicts another."""
    for side, word in (("R", "right"), ("L", "left")):
        ticked = {name for name, choice in pleura.items() if side in choice}
        for kind, what in (("plaque", "plaque"), ("diffuse", "diffuse thickening")):
            on_wall = {f"{kind}_in_profile", f"{kind}_face_on"} & ticked
            anywhere = on_wall or {f"{kind}_diaphragm", f"{kind}_other_site"} & ticked
            if f"{kind}_calcification" in ticked and not anywhere:
                yield f"The {word} {what} is calcified, but has no site."
            if f"{kind}_extent_{word}" in pleura and not on_wall:
                yield f"The {word} {what} has an extent, but no site on the chest wall."
            if f"{kind}_width_{word}" in pleura and f"{kind}_in_profile" not in ticked:
                yield f"The {word} {what} has a width, but is not seen in profile."
            if kind == "diffuse" and on_wall and "angle_obliteration" not in ticked:
                yield f"Diffuse thickening on the {word} needs an obliterated angle on that side."
