"""How well the readers of a sheet agree. They are numbered, because reports are shared."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

from xraycad.pneumo.readings.ilo import Reading
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.study.io.rows import patient_key
from xraycad.study.stats.agreement import kappa

KAPPA_COLUMNS = ("Pair", "Images", "Kappa", "95% CI")
_MOST_READERS = 8


def readers_values[T](
    images: Sequence[ImageReadings], value_of: Callable[[Reading], T | None]
) -> dict[str, dict[int, T]]:
    """What each of the busiest readers said, by row number."""
    busiest = Counter(reader for image in images for reader in image.by_reader)
    return {
        f"Reader {number}": {
            image.row.number: value
            for image in images
            if reader in image.by_reader
            and (value := value_of(image.by_reader[reader])) is not None
        }
        for number, (reader, _) in enumerate(busiest.most_common(_MOST_READERS), 1)
    }


def kappa_rows(
    values: Mapping[str, Mapping[int, int]], images: Sequence[ImageReadings], *, weighted: bool
) -> list[tuple[str, int, float | None, str]]:
    """Each pair of readers, the number of images that both read, and their kappa."""
    rows, patients = [], {image.row.number: patient_key(image.row["patient"]) for image in images}
    for (first, one), (second, other) in combinations(values.items(), 2):
        if shared := sorted(one.keys() & other.keys()):
            firsts, seconds = ([column[n] for n in shared] for column in (one, other))
            found = kappa(firsts, seconds, [patients[n] for n in shared], weighted=weighted)
            interval = f"{found.low:.3f} to {found.high:.3f}" if found else ""
            rows.append(
                (f"{first} and {second.lower()}", len(shared), found and found.value, interval)
            )
    return rows
