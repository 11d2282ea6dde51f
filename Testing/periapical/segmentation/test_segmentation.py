from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from lesion_cases import ball, blob, dice, sarcomas
from xraycad import Grid, InputError, Volume
from xraycad.imaging.volume import Mask
from xraycad.periapical import (
    PeriapicalModel,
    Seeds,
    agree,
    jaw_phantom,
    measure,
    segment,
    segment_from_seeds,
)
from xraycad.periapical.features import grey_features
from xraycad.periapical.segmentation import probability_map, quality

METHODS = pytest.mark.parametrize("method", ["default", "paper"])


@pytest.mark.parametrize(
    ("inside", "outside", "noise_sd"), [(100, 700, 60), (700, 100, 60), (100, 700, 0)]
)
@pytest.mark.parametrize("voxel_mm", [0.2, (0.2, 0.2, 0.6)])
def test_a_ball_dark_or_bright_on_any_voxels(inside, outside, noise_sd, voxel_mm):
    case = ball(inside=inside, outside=outside, noise_sd=noise_sd, voxel_mm=voxel_mm)
    lesion = segment_from_seeds(case.volume, case.clicks)
    assert lesion.status == "ok"
    tolerance = 0.06 if inside < outside else 0.09  # the network has seen few bright lesions
    assert lesion.volume_mm3 == pytest.approx(4 / 3 * np.pi * 27, rel=tolerance)
    assert lesion.diameter_mm == pytest.approx(6, abs=0.4)


def test_the_default_beats_the_paper_on_phantoms_it_was_not_tuned_on():
    cases = [*map(jaw_phantom, range(500, 504)), *map(blob, range(500, 504))]
    default, paper = (
        np.mean(
            [
                dice(segment_from_seeds(c.volume, c.clicks, method=method).mask, c.lesion)
                for c in cases
            ]
        )
        for method in ("default", "paper")
    )
    assert default > 0.91 > paper


def test_real_tumours_are_found_in_the_image_and_not_from_the_clicks_alone(data):
    """Most of these scans were trained on, so their Dice alone would show nothing."""
    rng, gains = np.random.default_rng(0), []
    for case in sarcomas(data):
        noise = Volume(rng.normal(size=case.volume.grid.shape), case.volume.grid)
        real, blind = (segment_from_seeds(scan, case.clicks) for scan in (case.volume, noise))
        assert blind.status == "review"
        gains.append(dice(real.mask, case.lesion) - dice(blind.mask, case.lesion))
    assert len(gains) == 21
    assert stats.wilcoxon(gains, alternative="greater").pvalue < 0.05


@METHODS
@pytest.mark.parametrize(
    "change",
    [lambda v: v.astype("f") / 5000, lambda v: v * 3.0 - 1024, lambda v: (v + 2000).astype("u2")],
)
def test_type_gain_and_offset_change_nothing(jaw, method, change):
    first = segment_from_seeds(jaw.volume, jaw.clicks, method=method)
    second = segment_from_seeds(
        replace(jaw.volume, source=change(jaw.volume.voxels)), jaw.clicks, method=method
    )
    assert dice(first.mask, second.mask) > 0.9995


def test_orientation_and_storage_order_change_nothing(jaw):
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.random(rng=0).as_matrix(), [40, -7, 300]])
    swap = np.array([[0, 0, -1, 99], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    grid = Grid(jaw.volume.grid.shape, pose @ jaw.volume.grid.kji_to_lps @ swap)
    moved = Volume(jaw.volume.voxels[::-1].T, grid)
    centre = (pose @ [*jaw.clicks.center_lps, 1])[:3]
    found = segment(moved, centre, jaw.clicks.inner_mm, jaw.clicks.outer_mm)
    assert found.volume_mm3 == pytest.approx(
        segment_from_seeds(jaw.volume, jaw.clicks).volume_mm3, rel=2e-3
    )


@METHODS
def test_a_bright_filling_does_not_set_the_scale(method):
    case = ball()
    plain = segment_from_seeds(case.volume, case.clicks, method=method)
    case.volume.voxels[50:, 28:33, 28:33] = 30_000
    assert dice(segment_from_seeds(case.volume, case.clicks, method=method).mask, plain.mask) > 0.99


def test_the_root_and_its_filling_stay_out(jaw):
    assert (
        segment_from_seeds(jaw.volume, jaw.clicks).features["maximum"]
        < 1200
        < jaw.volume.voxels.max()
    )


def test_one_solve_serves_every_k_and_the_masks_nest(jaw, monkeypatch):
    lesion = segment_from_seeds(jaw.volume, jaw.clicks)
    monkeypatch.delattr(probability_map, "random_walk")
    masks = [lesion.with_k(k).mask.on(jaw.volume.grid).voxels for k in (0.05, 0.5, 1, 2.5)]
    for larger, smaller in pairwise(masks):
        assert smaller.sum() == (larger & smaller).sum() < larger.sum()


@METHODS
def test_correction_points(method):
    case = ball(voxel_mm=0.2, noise_sd=20)
    case.volume.voxels[27:34, 27:34, 44:] = 100  # a channel that leaves the sphere
    inside, outside = (4.2, 0, 0), (0, -2.2, 0)

    def holds(**points):
        lesion = segment(case.volume, (0, 0, 0), 1.5, 5.6, method=method, **points)
        voxels = lesion.mask.on(case.volume.grid).voxels
        return [voxels[*case.volume.grid.to_kji(p).round().astype(int)] for p in (inside, outside)]

    assert holds() == [False, True]
    assert holds(inside=[inside], outside=[outside]) == [True, False]


@METHODS
@pytest.mark.parametrize("seed", [500, 501, 502])
def test_healthy_bone_is_never_ok(seed, method):
    healed = jaw_phantom(seed, lesion_scale=0)
    lesion = segment_from_seeds(healed.volume, healed.clicks, method=method, model="demo")
    assert quality.NO_LESION in lesion.reasons
    assert (lesion.status, lesion.diagnosis.label) == ("review", None)
    assert lesion.periapical_index is lesion.summary()["periapical_index"] is None
    assert "index" not in str(lesion)


def test_an_outer_sphere_that_is_too_small_needs_a_review():
    case = ball()
    assert quality.RUNS_ON in segment(case.volume, (3, 0, 0), 8, 16).reasons


def test_a_lesion_cut_by_the_scans_edge_or_its_padding():
    case = ball()
    cropped = case.volume.cropped(np.s_[0:61, 0:61, 0:40])
    assert segment_from_seeds(cropped, case.clicks).reasons == (quality.CUT_OFF,)
    assert measure(cropped, case.lesion).reasons == (quality.CUT_OFF,)
    case.volume.voxels[..., 40:] = -1000
    assert segment_from_seeds(case.volume, case.clicks).reasons == (quality.CUT_OFF,)


@pytest.mark.parametrize(
    ("center", "inner", "outer", "cause"),
    [
        ((0, 0, 0), 9, 9, "must be smaller"),
        ((0, 0, 0), 0.5, 9, "at least one voxel"),
        ((0, 0, 99), 4, 9, "outside the scan"),
        ((0, 0), 4, 9, "three numbers"),
        ((0, 0, np.nan), 4, 9, "finite"),
        ((0, 0, 0), 90, 99, "whole scan"),
    ],
)
def test_bad_clicks_are_named(center, inner, outer, cause):
    with pytest.raises(InputError, match=cause):
        segment(ball().volume, center, inner, outer, method="paper")


def test_a_flat_scan_and_a_huge_sphere_are_refused():
    flat = Volume(np.broadcast_to(0, (900,) * 3), Grid.aligned((900,) * 3, 0.1))
    with pytest.raises(InputError, match="only one grey value"):
        segment(flat, (45, 45, 45), 1, 3)
    with pytest.raises(InputError, match="limit is 64 million"):
        segment(flat, (45, 45, 45), 1, 40)


def test_no_model_no_diagnosis_and_a_model_changes_no_volume(jaw):
    plain, classified = (
        segment_from_seeds(jaw.volume, jaw.clicks, k=2, model=m) for m in (None, "demo")
    )
    assert plain.diagnosis is None
    assert classified.volume_mm3 == plain.volume_mm3
    assert (
        classified.diagnosis.score
        == segment_from_seeds(jaw.volume, jaw.clicks, model="demo").diagnosis.score
    )
    assert "demonstration" in str(classified.diagnosis)


def test_a_model_with_a_generous_k_still_gives_a_class(jaw):
    model = replace(PeriapicalModel.load("demo"), k=0.05)
    lesion = segment_from_seeds(jaw.volume, jaw.clicks, model=model)
    assert quality.UNCERTAIN in lesion.with_k(0.05).segmentation_reasons
    assert quality.UNCERTAIN not in lesion.reasons


def test_a_case_unlike_the_training_set_gets_no_class(jaw):
    lesion = segment_from_seeds(
        replace(jaw.volume, source=jaw.volume.voxels + 1000), jaw.clicks, model="demo"
    )
    assert (lesion.status, lesion.diagnosis.label) == ("review", None)


def test_a_mask_on_another_grid(jaw):
    tight = jaw.lesion.tight()
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = tight.grid.shape[0] - 1 + 1e-5
    other = Mask(tight.voxels[::-1], Grid(tight.grid.shape, tight.grid.kji_to_lps @ flip))
    assert measure(jaw.volume, other).features == grey_features(
        jaw.volume.voxels[jaw.lesion.voxels]
    )
    with pytest.raises(InputError, match="outside the scan"):
        measure(jaw.volume, Mask(tight.voxels, Grid.aligned(tight.grid.shape, 1, (99, 0, 0))))


def test_agreement_of_concentric_balls():
    small, large = ball(radius=12, voxel_mm=0.5).lesion, ball(radius=16, voxel_mm=0.5).lesion
    found = agree(small, large)
    assert found.dice == pytest.approx(2 * 12**3 / (12**3 + 16**3), abs=0.01)
    assert found.mean_distance_mm == pytest.approx(2, abs=0.2)
    assert found.volume_difference_mm3 == pytest.approx(4 / 3 * np.pi * (8**3 - 6**3), rel=0.02)
    assert (agree(small, small).dice, agree(small, small).hausdorff_mm) == (1, 0)


@pytest.mark.parametrize(("outer_mm", "runs_on"), [(20, True), (30, False)])
def test_a_lobe_that_the_outer_sphere_cuts_needs_a_review(outer_mm, runs_on):
    grid = Grid.aligned((71,) * 3, 1, (-35,) * 3)
    lobes = np.minimum(grid.distance_mm((0, 0, 0)), grid.distance_mm((16, 0, 0))) < 10
    grey = ndimage.gaussian_filter(np.where(lobes, 100.0, 700), 1)
    grey += np.random.default_rng(0).normal(0, 30, grid.shape)
    lesion = segment_from_seeds(Volume(grey, grid), Seeds.of((0, 0, 0), 6, outer_mm))
    assert (quality.RUNS_ON in lesion.reasons) == runs_on


def test_a_mask_is_resized_with_its_scan(jaw):
    grid = jaw.volume.grid.with_voxel_size((0.3, 0.3, 1))
    scan = Volume(jaw.volume.voxels, grid).with_voxel_size(0.3)
    resized = measure(scan, Mask(jaw.lesion.voxels, grid))
    assert resized.features == measure(jaw.volume, jaw.lesion).features
    assert resized.volume_mm3 == pytest.approx(jaw.lesion.volume_mm3)
