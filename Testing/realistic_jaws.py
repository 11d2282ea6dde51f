"""Simulated dental CBCT scans for testing. They share no code with the training simulator.

Shapes are signed distances in mm, negative inside. In the jaw's own frame, u runs along the arch,
v towards the cheek, and w from the alveolar crest towards the apices. Greys are roughly in HU.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy import fft, ndimage, signal
from scipy.spatial.transform import Rotation

from lesion_cases import Known
from user_clicks import valid
from xraycad import Grid, Volume
from xraycad.imaging.volume import Mask
from xraycad.periapical import Seeds

KINDS = {"round": 0.37, "pear": 0.26, "two apices": 0.1, "cap": 0.125, "lateral": 0.075}
KINDS |= {"resected": 0.07}
OUTCOMES = ("unchanged", "filled", "larger", "smaller", "cap", "healed")
LOWER_CROWNS_MM = (5.4, 5.9, 7.0, 7.0, 7.2, 11.0, 10.5)  # from the midline
UPPER_CROWNS_MM = (8.5, 6.6, 7.6, 7.0, 6.8, 10.3, 9.5)
TILE, TILE_MM = 80, 0.18  # the trabecular pattern repeats after 14 mm


@dataclass(frozen=True)
class KnownJaw(Known):
    kind: str


def realistic_jaw(seed, lesion=True):
    """A jaw with one lesion, or the same jaw and clicks without it."""
    rng = np.random.default_rng([seed, 4101])
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    for attempt in range(200):
        jaw = _jaw(np.random.default_rng([seed, attempt, 4102]), kind, 3)
        sizes_mm = [0.1, 0.125, 0.15, 0.2] + [0.2, 0.25, 0.3, 0.3, 0.4] * (kind != "cap")
        scanner = _scanner(rng, jaw.reach_mm, sizes_mm, thick=kind != "cap")
        if case := _scan(jaw, scanner, "unchanged" if lesion else "absent", jaw.filled, 2):
            return case
    raise RuntimeError("No lesion fits the scan.")


def jaw_visits(seed, outcome):
    """Two scans of one jaw, and the 4 x 4 LPS transform from the first to the second.

    A tooth whose lesion heals has a root filling at the second visit, whether or not it had one
    at the first. A healed second visit keeps the clicks of the lesion that was there.
    """
    if outcome not in OUTCOMES:
        raise ValueError(f"The outcome must be one of {OUTCOMES}.")
    rng, pose = np.random.default_rng([seed, 4103]), np.eye(4)
    kind = str(rng.choice(["round", "pear", "two apices"], p=[0.5, 0.38, 0.12]))
    pose[:3, :3] = _turn(rng, rng.uniform(2, 12))
    pose[:3, 3] = rng.uniform(1, 8) * _turn(rng, 180)[0]
    for attempt in range(200):
        jaw = _jaw(np.random.default_rng([seed, attempt, 4104]), kind, 4.5)
        filled = jaw.filled and outcome != "filled"
        scanner = _scanner(rng, 1.4 * jaw.reach_mm, [0.15, 0.2, 0.25, 0.3, 0.4])
        if not (first := _scan(jaw, scanner, "unchanged", filled, 30)):
            continue
        sizes_mm = [0.15, 0.2, 0.25] + [0.3, 0.4] * (outcome != "cap")
        sizes_mm = [size for size in sizes_mm if size != scanner.voxel_mm]
        scanner = _scanner(rng, 1.4 * jaw.reach_mm, sizes_mm, outcome != "cap", pose)
        filled = filled or outcome not in ("unchanged", "larger")
        if second := _scan(jaw, scanner, outcome, filled, 3):
            return first, second, pose
    raise RuntimeError("No lesion fits both scans.")


def _turn(rng, degrees):
    axis = rng.normal(size=3)
    return Rotation.from_rotvec(degrees * axis / np.linalg.norm(axis), degrees=True).as_matrix()


def _teeth(rng, upper, target):
    """The tooth with the lesion and then its neighbours. Place 0 is the central incisor."""
    widths = np.array(UPPER_CROWNS_MM if upper else LOWER_CROWNS_MM) * rng.uniform(0.92, 1.05)
    middles = (np.cumsum(widths) - widths / 2).tolist()
    teeth = []
    for index in range(target - 3, 7):
        place = max(index, -1 - index)
        u = middles[place] * (1 if index >= 0 else -1) - middles[target]
        if index != target and (abs(u) > 24 or rng.random() < 0.07):
            continue
        half = float(widths[place]) / 2
        # Each root: the offset of its apex along u and v, its radius, and how oval it is.
        roots = [(0, 0.6 * (place < 3), 0.66 * half, 1.15 if upper and place < 3 else 1.45)]
        if place > 4 and upper:
            roots = [(-2.3, 2.8, 2.0, 1.35), (2.4, 2.6, 1.9, 1.2), (0.3, -4.2, 2.4, 1.0)]
        elif place > 4:
            roots = [(-2.6, 0, 2.0, 1.9), (3.0, 0, 2.0, 1.7)]
        elif place == 3 and upper:
            roots = [(0, 1.9, 2.0, 1.1), (0, -1.9, 2.0, 1.1)]
        tooth = SimpleNamespace(u=u, half=half, depth=(3.2, 3, 3.8, 4.2, 4.2, 5.2, 5.2)[place])
        length = rng.uniform(9.5, 13) + 2.5 * (place == 2)
        tooth.roots = [
            SimpleNamespace(
                neck=(u + 0.7 * du, 0.6 * dv),
                apex=(u + du + rng.normal(0.3, 0.5), dv + rng.normal(0, 0.5)),
                length=length + rng.normal(0, 0.5),
                radius=radius,
                oval=oval,
                tip=rng.uniform(0.7, 1.05),
            )
            for du, dv, radius, oval in roots
        ]
        tooth.filled, tooth.short_mm = rng.random() < 0.12, rng.uniform(-0.3, 1.8)
        teeth.insert(0 if index == target else len(teeth), tooth)
    return teeth, -middles[target]


def _jaw(rng, kind, smallest_mm):
    """Draw everything that stays the same between visits."""
    draw = rng.uniform
    jaw = SimpleNamespace(kind=kind, upper=rng.random() < 0.55, seed=rng.integers(2**32))
    place = int(rng.integers(5 * (kind == "two apices"), 5 if kind == "resected" else 7))
    jaw.teeth, jaw.midline = _teeth(rng, jaw.upper, place)
    roots, jaw.front = jaw.teeth[0].roots, place < 3
    root = jaw.root = roots[0 if kind == "two apices" else rng.integers(len(roots))]
    jaw.arch_mm = draw(20, 28) if jaw.front else draw(40, 90)
    jaw.half_mm, jaw.lean, jaw.height_mm = draw(3.9, 5), draw(-0.12, 0.12), draw(26, 31)
    jaw.cortex_mm = draw(0.7, 1.4) if jaw.upper else draw(1.4, 2.6)
    jaw.sinus_mm = root.length + (draw(3, 8) if jaw.front else draw(0, 5))
    jaw.mucosa_mm = draw(2, 8) if rng.random() < 0.45 and not jaw.front else draw(0.2, 1)
    jaw.canal_mm = max(r.length for r in roots) + draw(3, 7)
    jaw.marrow, jaw.fraction, jaw.coarse_mm = draw(-70, 260), draw(0.17, 0.62), draw(0.22, 0.42)
    jaw.bone, jaw.dentine, jaw.tissue = draw(1350, 1800), draw(1450, 1800), draw(0, 110)
    jaw.ligament_mm, jaw.lamina_mm = draw(0.13, 0.28), draw(0.2, 0.45)
    jaw.filled, jaw.filling = kind == "resected" or rng.random() < 0.55, draw(4000, 8000)
    jaw.cortex = rng.choice(["thinned", "expanded", "perforated"], p=[0.45, 0.25, 0.3])
    jaw.rim_mm, jaw.sclerosis = draw(0.2, 0.6) * (rng.random() < 0.4), max(draw(-0.3, 0.4), 0)
    jaw.edge_mm, jaw.lumps = 0.1 if jaw.rim_mm else draw(0.1, 0.7), draw(0.04, 0.13)
    jaw.cap_mm, jaw.growth, jaw.new_bone = draw(0.5, 1), draw(1.2, 1.4), draw(-0.1, 0.18)
    jaw.remnant, jaw.remnant_mm3 = draw(0.17, 0.58), draw(3.5, 12.5)
    radius = (smallest_mm * (15 / smallest_mm) ** rng.beta(1.4, 1.7)) / 2
    center = np.array([*root.apex, root.length])
    radii = radius * np.array([draw(0.8, 1.05), draw(0.75, 1), draw(0.85, 1.1)])
    if kind == "two apices":
        center = (center + np.array([*roots[1].apex, roots[1].length])) / 2
        radii = np.array([draw(4.8, 7), draw(3, 4.5), draw(3, 5)])
    elif kind == "lateral":
        radii, side = np.array([draw(1.8, 2.8), draw(1.8, 3), draw(3, 5.5)]), rng.choice([-1, 1])
        center += [side * draw(1.3, 2), draw(-1, 1), -draw(3, 5.5)]
    elif kind == "resected":
        radii = np.maximum(radii, 2.4)
        center[2] -= 3
    elif kind == "cap":
        radii, jaw.edge_mm = np.full(3, draw(2.2, 3.4)), 0
    if kind not in ("cap", "lateral"):
        center += radii * [draw(-0.25, 0.25), draw(-0.25, 0.25), draw(0.15, 0.6)]
    jaw.center, jaw.radii, jaw.reach_mm = center.tolist(), radii.tolist(), 1.3 * radii.max()
    tilt = _turn(rng, draw(0, 30) if rng.random() < 0.85 else draw(30, 180))
    yaw = Rotation.from_euler("z", draw(0, 360), degrees=True).as_matrix()
    jaw.to_lps = tilt @ yaw @ np.diag([rng.choice([-1, 1]), 1, 1 if jaw.upper else -1])
    return jaw


def _scanner(rng, reach_mm, sizes_mm, thick=True, pose=None):
    """Choose a protocol whose field of view holds the lesion, and whose voxels can show it."""
    pose = np.eye(4) if pose is None else pose
    fits = [size for size in sizes_mm if 132 * size > 2 * reach_mm + 6 and size < reach_mm / 7]
    voxel_mm = float(rng.choice(fits or [max(sizes_mm) if reach_mm > 5 else min(sizes_mm)]))
    merged = int(rng.choice([2, 3])) if thick and rng.random() < 0.18 else 1
    merged = max(min(merged, int(min(1, reach_mm / 4) / voxel_mm)), 1)
    side = min(132, 6 * round(max(rng.uniform(28, 40), 2 * reach_mm + 6) / voxel_mm / 6))
    slack_mm = np.clip(side * voxel_mm / 2 - reach_mm - 3, 0, 4)
    origin = pose[:3, 3] + rng.uniform(-slack_mm, slack_mm, 3) - (side - 1) / 2 * voxel_mm
    grid, seed = Grid.aligned((side,) * 3, voxel_mm, origin), rng.integers(2**32)
    return SimpleNamespace(grid=grid, voxel_mm=voxel_mm, merged=merged, pose=pose, seed=seed)


def _waves(seed, points, length_mm, terms=6):
    """A smooth random function of position, with a standard deviation of one."""
    rng, (u, v, w) = np.random.default_rng(seed), points
    rows = np.c_[rng.normal(0, 3.6 / length_mm, (terms, 3)), rng.uniform(0, 7, terms)].tolist()
    return sum(np.sin(a * u + b * v + c * w + d) for a, b, c, d in rows) * (2 / terms) ** 0.5


def _both(first, second, round_mm):
    """The intersection of two shapes, with a rounded edge."""
    overlap = np.maximum(round_mm - np.abs(first - second), 0)
    return np.maximum(first, second) + overlap * overlap / (4 * round_mm)


def _length(*parts):
    return np.sqrt(sum(part * part for part in parts))


def _ramp(values, start, stop):
    return np.clip((values - start) / (stop - start), 0, 1)


def _tooth_shapes(jaw, points, filled):
    """The teeth, their pulp, fillings and enamel, and the tooth with the lesion alone."""
    shapes = np.full((5, points.shape[1]), 9, np.float32)
    for tooth in jaw.teeth:
        near = np.abs(points[0] - tooth.u) < tooth.half + 1.5
        near &= points[2] < max(root.length for root in tooth.roots) + 2
        near = np.flatnonzero(near & (np.abs(points[1]) < tooth.depth + 2.5))
        (u, v, w), is_target = points.take(near, 1), tooth is jaw.teeth[0]
        taper = 1 - 0.65 * _ramp(-w, 4, 10) * (tooth.depth < 4)
        across = ((u - tooth.u) / tooth.half) ** 2, (v / tooth.depth / taper) ** 2
        crown = (_length(sum(across), ((w + 5) / 4.6) ** 2) ** 0.5 - 1) * 3.5
        solid, pulp, filling = crown, np.maximum(crown + 2.3, -5 - w), np.full_like(u, 9)
        for root in tooth.roots:
            along = _ramp(w, -3, root.length - root.tip)
            (u0, v0), (u1, v1) = root.neck, root.apex
            du, dv = u - u0 - (u1 - u0) * along**2, v - v0 - (v1 - v0) * along
            axis = _length(du, dv / (root.oval + (1.1 - root.oval) * along**2))
            beyond = np.maximum(np.maximum(w - root.length + root.tip, -3 - w), 0)
            shape = _length(axis, beyond) - root.radius + (root.radius - root.tip) * along**2
            end = root.length - tooth.short_mm
            if jaw.kind == "resected" and root is jaw.root:
                shape, end = np.maximum(shape, w + 0.3 * dv - root.length + 3), root.length - 3
            solid = np.minimum(solid, shape)
            pulp = np.minimum(pulp, np.maximum(axis - 0.6 + 0.5 * along, -4 - w))
            if filled if is_target else tooth.filled:
                cone = np.maximum(_length(du, dv) - 0.75 + 0.5 * along, np.maximum(w - end, -5 - w))
                filling = np.minimum(filling, cone)
        enamel = np.maximum(np.maximum(crown, -crown - 1.3 * _ramp(-w, 1.5, 6)), w + 2)
        own = solid if is_target else np.full_like(u, 9)
        for row, shape in zip(shapes, (solid, pulp, filling, enamel, own), strict=True):
            row[near] = np.minimum(row[near], shape)
    return shapes


def _bone_shapes(jaw, points):
    """The outline of the bone, the sinus or nose, and the nerve canal."""
    u, v, w = points
    back = np.abs(u - jaw.midline)
    v = v - jaw.lean * (w - 8) * (w > 0)
    half = jaw.half_mm - 0.7 + (2.9 if jaw.upper else 2) * _ramp(back, 10, 38)
    if jaw.upper:
        cheek = v - half - 0.012 * np.maximum(w - 8, 0) ** 2 * _ramp(back, 8, 30)
        palate = -_both(v + half + 0.25 * np.maximum(w, 0), w - jaw.sinus_mm + 2, 6)
        body = _both(_both(cheek, palate, 2), -w, 3)
        du = (back - 9) / 0.8 if jaw.front else (u - 4) / 1.7
        sinus = _length(du, v + (8 if jaw.front else 0.5), (w - jaw.sinus_mm - 13) / 1.3) - 10
        nose = _both(v + 12, jaw.sinus_mm + 2 - w, 4)
        sinus = _both(np.minimum(sinus, _both(nose, 1.2 - sinus, 1)), body + 0.8, 2)
        canal = np.maximum(_length(back, v + 3.5 + 0.2 * w) - 1.7, -sinus - 1)
        return body, sinus, canal
    body = _both(np.abs(v) - half - 1.4 * _ramp(w, 2, 16), w - jaw.height_mm, 8)
    # The canal turns up and out to the mental foramen, below the premolars.
    turn = _ramp(-back, -29, -22)
    canal = _length(v + 1.5 - 10 * turn**2, w - jaw.canal_mm + 2 * turn, np.maximum(22 - back, 0))
    return _both(body, -w, 3), np.full_like(u, 99), canal / (1 + turn) - 1.3 + 0.3 * turn


def _lesion_shape(jaw, points, own, scale):
    offsets = [axis - middle for axis, middle in zip(points, jaw.center, strict=True)]
    u, v, w = (part / (scale * size) for part, size in zip(offsets, jaw.radii, strict=True))
    size_mm = scale * min(jaw.radii)
    if jaw.kind == "cap":
        far = _length(u, v, w)
        return own - jaw.cap_mm * (1.05 - 0.35 * far**2) + 9 * _ramp(far, 1, 3)
    width = 1 + 0.3 * np.clip(w, -1, 0.5) if jaw.kind == "pear" else 1
    lumps = jaw.lumps * _waves([jaw.seed, 1], offsets, 2.6 * min(jaw.radii), 8).clip(-2, 2)
    shape = (_length(u / width, v / width, w) - 1 + lumps) * size_mm
    shape += 0.25 * jaw.edge_mm * _waves([jaw.seed, 2], offsets, 1.8, 8)
    # The lesion runs out into the ligament, which gives it a neck along the root.
    return -_both(-shape, -np.maximum(own, shape - 1.2), 1.2)


def _trabeculae(jaw, points, change, voxel_mm):
    """The share of bone in each voxel of marrow: plates with holes, denser in some places."""
    rng = np.random.default_rng([jaw.seed, 3])
    spectra = fft.rfftn(rng.standard_normal((2, TILE, TILE, TILE), np.float32), axes=(1, 2, 3))
    sigmas = jaw.coarse_mm / TILE_MM * np.array([1.25, 0.9, 1])
    plates, holes = (fft.irfftn(ndimage.fourier_gaussian(s, sigmas, TILE)) for s in spectra)
    tile = np.abs(plates) / plates.std() + 0.45 * holes / holes.std()
    tile = _ramp(-tile, *-np.quantile(tile[::2, ::2, ::2], jaw.fraction + np.array([0.3, -0.16])))
    # Smoothing before sampling keeps coarse voxels from aliasing.
    tile = ndimage.gaussian_filter(tile, 0.35 * voxel_mm / TILE_MM, mode="wrap")
    indices = (_turn(rng, 25).astype(np.float32) @ points / TILE_MM) % TILE
    share = ndimage.map_coordinates(np.pad(tile, (0, 1), "wrap"), indices, order=1, mode="nearest")
    change = change + 0.1 * _waves([jaw.seed, 4], points, 8) + 0.18 - 0.3 * _ramp(points[2], 4, 20)
    return np.clip(share * (0.7 + np.minimum(2 * change, 0)).clip(0.2) + change.clip(0), 0, 1)


def _largest(voxels):
    pieces, found = ndimage.label(voxels)
    return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax() if found else voxels


def _shapes(jaw, scanner, state, filled):
    """The soft tissue of the whole scan, the voxels near the jaw, and the shapes at those."""
    fine, step = scanner.grid, scanner.voxel_mm
    in_jaw = np.eye(4)
    in_jaw[:3, :3] = jaw.to_lps
    x, y, z = fine.moved(np.linalg.inv(scanner.pose @ in_jaw)).offsets_mm((0, 0, 0))
    y = y + jaw.center[1] + jaw.arch_mm
    u, v = jaw.arch_mm * np.arctan2(x, y) + jaw.center[0], _length(x, y) - jaw.arch_mm
    everywhere = np.array([u, v, z + jaw.center[2]]).reshape(3, -1)
    body, sinus, canal = _bone_shapes(jaw, everywhere)
    mouth = np.maximum(np.maximum(everywhere[2], 1.8 - body) + 0.5, everywhere[1] - 7)
    grey = 20 - 1000 * _ramp(-mouth, 0, step) - 110 * _ramp(np.minimum(body, everywhere[1]), 7, 8)
    # Only the voxels near the bone and the teeth need the detail.
    crowns = (np.abs(everywhere[1]) < 6.5) & (np.abs(everywhere[2] + 4) < 6.5)
    near = (body < 2.5) | crowns | (_length(x, z, v - jaw.center[1]) < 1.4 * jaw.reach_mm).ravel()
    near = np.flatnonzero(near)
    points = everywhere.take(near, 1)
    uneven = _waves([jaw.seed, 5], points, 17)
    body, sinus, canal = body[near] + 0.25 * uneven, sinus[near] - 0.4 * uneven, canal[near]
    teeth, pulp, filling, enamel, own = _tooth_shapes(jaw, points, filled)
    body = -_both(-body, -np.maximum(teeth - 0.7, 1 - points[2]), 1)
    sinus = _both(sinus, 0.9 - teeth, 1.5)

    lesion = np.full_like(body, 9)
    close = _length(*(points - np.float32(jaw.center)[:, None])) < 1.4 * jaw.reach_mm + 4
    scale = jaw.growth if state == "larger" else 1
    lesion[close] = _lesion_shape(jaw, points.compress(close, 1), own[close], scale)
    outline, swollen = lesion, body
    if jaw.cortex == "expanded":
        swollen = -_both(-body, -np.maximum(lesion - 0.5, body - 2), 1.5)
    lifted = _both(sinus, 0.5 - lesion, 1.5)  # the floor of the sinus rises as a dome
    limit = swollen + (0 if jaw.cortex == "perforated" or jaw.kind == "cap" else 0.45)
    lesion = np.maximum(_both(lesion, limit, 0.6), np.maximum(0.3 - canal, 1 - points[2]))
    lesion = original = np.maximum(lesion, -teeth)
    if state in ("smaller", "cap"):
        apex = np.float32([*jaw.root.apex, jaw.root.length])[:, None]
        from_apex = _length(*(points - apex))
        order = 0.6 * from_apex + (own if state == "cap" else outline + 0.25 * uneven)
        ranked = np.sort(order[lesion < 0])
        wanted = jaw.remnant_mm3 / step**3 if state == "cap" else jaw.remnant * len(ranked)
        lesion = np.maximum(lesion, (order - ranked[min(int(wanted), len(ranked) - 1)]) / 1.4)
    bones = (body, sinus) if state in ("absent", "healed") else (swollen, lifted)
    shapes = points, uneven, *bones, canal, original, lesion, teeth, pulp, enamel
    return grey, near, shapes, lesion, filling


def _painted(jaw, values, shapes, state, step):
    """Lay bone, sinus, lesion and teeth over the soft tissue, with partial volumes."""
    points, uneven, body, sinus, canal, original, lesion, teeth, pulp, enamel = shapes

    def inside(shape, width_mm=step):
        return np.clip(0.5 - shape / width_mm, 0, 1)

    change = jaw.sclerosis * _ramp(-original, -3.5, -0.5) * (state != "absent")
    if state in ("smaller", "cap", "healed"):
        change = np.where(original < 0, 0.5 * jaw.sclerosis + jaw.new_bone, 0.5 * change)
    if state in ("absent", "healed"):
        lesion = np.full_like(body, 9)
    spongy = (body < 0) & (sinus > 0) & (teeth > 0)
    bone = np.zeros_like(body)
    bone[spongy] = _trabeculae(jaw, points.compress(spongy, 1), change[spongy], step)
    cortex_mm = jaw.cortex_mm * (0.5 + 0.5 * _ramp(points[2], 0, 9) + 0.1 * uneven)
    lamina = inside(teeth - jaw.ligament_mm - jaw.lamina_mm)
    # A corticated border is uneven, and has gaps.
    rim = inside(lesion - jaw.rim_mm * (0.6 + bone)) * (0.6 + 0.25 * uneven).clip(0, 0.9)
    rim *= bool(jaw.rim_mm)
    wall = inside(canal - 0.35) * (0.55 + 0.2 * uneven).clip(0, 1)
    for dense in (inside(-body - cortex_mm, 0.6), 0.9 * lamina, inside(sinus - 0.55), wall, rim):
        bone += (1 - bone) * dense
    mucosa_mm = jaw.mucosa_mm * (1 + 0.12 * uneven) * (1 - 0.8 * _ramp(points[2], 16, 34))
    in_bone = inside(body)
    socket = inside(teeth - jaw.ligament_mm) * inside(-points[2])
    for layer, amount in (
        (jaw.marrow + bone * (jaw.bone * (1 + 0.03 * uneven) - jaw.marrow), in_bone),
        (20, inside(sinus)),
        (-980, inside(sinus + mucosa_mm)),
        (30, inside(canal) * in_bone * inside(-sinus)),
        (100, socket),
        (jaw.tissue - 12 * uneven, inside(lesion, step + jaw.edge_mm)),
        (jaw.dentine, inside(teeth)),
        (3100, inside(enamel)),
        (150, inside(np.maximum(pulp, teeth))),
    ):
        values += (layer - values) * amount
    return values


def _scan(jaw, scanner, state, filled, least_mm3):
    """Scan the jaw. The result is None if the lesion is too small or touches the scan's edge."""
    fine, step, merged = scanner.grid, scanner.voxel_mm, scanner.merged
    grey, near, shapes, lesion, filling = _shapes(jaw, scanner, state, filled)
    share = np.zeros(fine.shape, np.float32)
    share.flat[near] = np.clip(0.5 - lesion / step, 0, 1)
    share = share.reshape(-1, merged, *fine.shape[1:]).mean(axis=1)
    steps = fine.kji_to_lps[:3, :3].T * [[merged], [1], [1]]
    grid = Grid.from_axes(share.shape, steps, fine.to_lps([(merged - 1) / 2, 0, 0]))
    truth = Mask(_largest(share > 0.5), grid)
    cut_off = truth.voxels.sum() > truth.voxels[1:-1, 1:-1, 1:-1].sum()
    if cut_off or truth.volume_mm3 < max(least_mm3, 0.97 * (share > 0.5).sum() * grid.voxel_mm3):
        return None
    clicks = valid(Seeds.around(truth), grid)
    if state in ("absent", "healed"):
        truth = Mask(np.zeros(grid.shape, bool), grid)
    metal = np.zeros(fine.shape, np.float32)
    metal.flat[near] = np.clip(0.5 - filling / step, 0, 1)
    grey[near] = _painted(jaw, grey[near], shapes, state, step)
    grey = grey.reshape(fine.shape)
    grey = _acquired(grey + (jaw.filling - grey) * metal, metal, scanner)
    return KnownJaw(Volume(grey, grid), truth, clicks, jaw.kind)


def _acquired(grey, metal, scanner):
    """Add what a cone-beam scanner adds: streaks, blur, cupping, noise and its own grey scale."""
    rng, step, side = np.random.default_rng(scanner.seed), scanner.voxel_mm, len(grey)
    if (slices := metal.any(axis=(1, 2))).any():
        y, x = (np.indices((2 * int(12 / step) + 1,) * 2) - int(12 / step)) * step
        angle, far_mm = np.arctan2(y, x) - rng.uniform(0, np.pi), np.hypot(x, y)
        rays = sum(np.cos(n * angle + rng.uniform(0, 7)) for n in range(4, 20, 2)) / 4
        bands = np.cos(angle) ** 12
        kernel = (rays - 2.5 * (bands - bands.mean())) * _ramp(-far_mm, -12, -3) / (far_mm + 1)
        kernel = np.float32(kernel * step**2 * rng.uniform(500, 1700))
        grey[slices] += signal.fftconvolve(metal[slices], kernel[None], "same", axes=(1, 2))
    grey = ndimage.gaussian_filter(grey, np.hypot(rng.uniform(0.07, 0.17) / step, 0.4), truncate=3)
    noise = rng.standard_normal(grey.shape, np.float32)
    noise = ndimage.gaussian_filter(noise, rng.uniform(0.5, 0.95), truncate=3)
    grey += noise * (rng.uniform(30, 85) * (0.2 / step) ** 0.5 / noise.std())
    grey = grey.reshape(-1, scanner.merged, side, side).mean(axis=1)
    across = np.linspace(-1, 1, side, dtype=np.float32)
    cupping = (across[:, None] - rng.uniform(-1, 1)) ** 2 + (across - rng.uniform(-1, 1)) ** 2
    grey += rng.uniform(0, 45) * cupping
    return np.rint(grey * rng.uniform(0.65, 1.25) + rng.uniform(-150, 250)).astype(np.int16)
