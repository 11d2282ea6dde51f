"""The masks folder of a batch. A mask stays with its case, even if the image is renamed."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from xraycad.errors import InputError
from xraycad.study.io.result_folder import ResultFolder

MASKS_FOLDER = "masks"
_LONGEST_STEM_BYTES = 200  # most systems allow 255 for a name


def changed_masks(folder: ResultFolder, content_of: Callable[[Path], str]) -> dict[str, str]:
    """Find the files that differ from what a batch wrote, with a fingerprint of each."""
    changed, cases = {}, folder.cases
    for file in sorted((folder.path / MASKS_FOLDER).glob("[!.]*")):
        name = f"{MASKS_FOLDER}/{file.name}"
        if file.is_file() and not folder.is_unchanged(name):
            try:
                changed[name] = content_of(file) if name in cases else "not ours"
            except InputError:
                changed[name] = "unreadable"  # its row will say why
    return changed


def short_stem(stem: str) -> str:
    """Cut a name, so that there is room for a number and a suffix."""
    return stem.encode(errors="replace")[:_LONGEST_STEM_BYTES].decode(errors="ignore")


def mask_names(folder: ResultFolder, stems: Sequence[str], suffix: str) -> list[str]:
    """Choose a file name for each stem. A number is added if the name is taken, in any case.

    A name is also taken by a file that may not be replaced, and by one that the run reads.
    """
    stems = list(map(short_stem, stems))
    wanted, tries, names = {stem.casefold() for stem in stems}, Counter[str](), []
    for stem in stems:
        while True:
            tries[stem.casefold()] += 1
            number = tries[stem.casefold()]
            numbered = stem if number == 1 else f"{stem}-{number}"
            name = str(PurePosixPath(MASKS_FOLDER, numbered + suffix))
            is_anothers = number > 1 and numbered.casefold() in wanted
            if not is_anothers and not folder.is_input(name) and folder.is_free(name):
                break
        names.append(name)
    return names
