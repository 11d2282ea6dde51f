"""Whether processing changes a finding, and whether a bad radiograph is noticed."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import film_sets
import numpy as np
from film_sets import Film, shenzhen, shenzhen_normals
from measuring import amount, few, row

from film_changes import DEFECTS, PROCESSING
from xraycad import Radiograph, pneumo
from xraycad.study.training.acquisition import Acquisition

_CODES = ("1/0", "1/1", "1/2", "2/2")


def _changed(film, change, seed):
    pixels, pixel_mm = change(film.pixels, film.pixel_mm, np.random.default_rng(seed))
    return film._replace(pixels=pixels, pixel_mm=pixel_mm)


def _outcome(film, model):
    """The finding, and the side of the threshold. A changed pixel size counts as a known group."""
    known = replace(model, groups=(Acquisition(size_mm=(film.pixel_mm,) * 2),), failed_groups=())
    found = pneumo.screen(film.radiograph, model=known)
    return found.finding, None if found.score is None else found.score >= model.threshold


def _flips(title, model, films):
    films = few(films, 2)
    before = [_outcome(film, model) for film in films]
    given = [n for n, (finding, _) in enumerate(before) if finding]
    row(f"{title}: {len(given)} findings in {len(films)}", "flipped", "to review", "score crossed")
    shares = {}
    for name, change in few(PROCESSING.items(), 1):
        after = [_outcome(_changed(film, change, n), model) for n, film in enumerate(films)]
        flipped = np.mean([after[n][0] not in (None, before[n][0]) for n in given])
        crossed = [{a[1], b[1]} == {True, False} for a, b in zip(before, after, strict=True)]
        shares[name] = flipped, np.mean([after[n][0] is None for n in given]), np.mean(crossed)
        row(f"  {name}", *shares[name])
    row("  mean of all kinds", *np.mean(list(shares.values()), axis=0))


def _dusted(normals):
    return list(film_sets.simulated_cases(normals, Film.dusted, _CODES))


def _phantoms(seeds):
    phantoms = (pneumo.chest_phantom(seed, pixel_size_mm=0.15) for seed in seeds)
    return [Film(one.radiograph.pixels, 0.15, one.zone_image) for one in phantoms]


def flips():
    """At 0.7 mm, on odd cases with a model of the even ones. At most 5% may flip."""
    with TemporaryDirectory() as work:
        cases, tested = _dusted(shenzhen_normals(0)), _dusted(shenzhen_normals(1)[:36])
        tested = [film for film, _, _ in tested]
        _flips("second simulator", film_sets.trained(Path(work, "a"), cases).model, tested)
        paper = film_sets.trained(Path(work, "a"), cases, "paper").model
        _flips("the same, --method paper", paper, tested[:40])
        model = film_sets.trained(Path(work, "b"), film_sets.tuberculosis_cases(shenzhen(0))).model
        _flips("tuberculosis", model, film_sets.films(shenzhen(1)[::6]))


def fine_flips():
    """The same at full resolution, with the second simulator."""
    nih = film_sets.films(film_sets.nih(findings="No Finding"))
    sets = {
        "NIH, 0.37 mm": (nih[::2], nih[1::2]),
        "phantoms, 0.15 mm": (
            _phantoms(range(amount(16, 9))),
            _phantoms(range(16, amount(22, 17))),
        ),
    }
    for title, (training, tested) in sets.items():
        with TemporaryDirectory() as work:
            model = film_sets.trained(work, _dusted(training)).model
        _flips(title, model, [film for film, _, _ in _dusted(tested)])


def quality():
    """The share of images that are `ok`. It must be 0.9 of good ones, and 0.1 of each bad kind."""
    sets = [shenzhen_normals(1), film_sets.films(film_sets.nih(findings="No Finding"))]

    def passed(films):
        return np.mean([pneumo.screen(Radiograph(film.pixels)).status == "ok" for film in films])

    row("", "Shenzhen, odd", "NIH", "phantoms")
    sets.append(_phantoms(range(amount(10, 1))))
    row("normal, as they are", *map(passed, sets))
    for name, change in few(DEFECTS.items(), 1):
        row(
            name,
            *(passed(_changed(f, change, n) for n, f in enumerate(some[:60])) for some in sets),
        )
