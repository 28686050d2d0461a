"""Minimises the package's cost for one person over a span of frames, by iteratively reweighted least squares (IRLS)."""

import numpy as np

from mocap.compiled.jit import kernel
from mocap.compiled.simd import splat, total
from mocap.triangulate.online.noise import Noise
from mocap.triangulate.refine.initialise import cast_span, guess, noise_shares
from mocap.triangulate.refine.motion_prior import add_motion, find_sure_motion, weigh_motion
from mocap.triangulate.refine.plausibility import drop_impossible
from mocap.triangulate.refine.side_candidates import Sides
from mocap.triangulate.refine.sides import resolve_sides
from mocap.triangulate.refine.solver import descend, eliminate, substitute
from mocap.triangulate.refine.spectrum import Spectrum, find_agreed_motion
from mocap.triangulate.refine.spikes import remove_spikes
from mocap.triangulate.refine.state import MARGIN, Bones, Span, Work
from mocap.triangulate.refine.terms import add_bones, add_rays
from mocap.triangulate.refine.topology import Topology
from mocap.triangulate.refine.uncertainty import assess

_LIVELIEST_FPS = 30.0  # Motion is judged from frames this far apart, whatever the rate,
_FIRST_STRIDES = 3  # and at first from further apart, while the noise is still in it.
_TURNS = 5  # Of reweighting.
_ITERATIONS = 3  # Of the conjugate gradients, in each turn.
_SPECTRUM_TURNS = 2, 4  # The first and the last in which the agreed motion is estimated.


@kernel
def fit_span(
    lenses: np.ndarray,
    centres: np.ndarray,
    scale: float,
    topology: Topology,
    noise: Noise,
    keypoints: np.ndarray,
    bones: Bones,
    span: Span,
    work: Work,
    sides: Sides,
    spectrum: Spectrum,
) -> None:
    """`lenses` and `centres` have the axes (placement, camera)."""
    cast_span(lenses, noise, keypoints, span, work)
    resolve_sides(centres, scale, topology, bones, span, work, sides)
    guess(span, scale, work)
    shares = noise_shares(centres, span, work)
    if not span.stills:
        remove_spikes(centres, span, work)
    stride, end = max(round(1.0 / (span.step_s * _LIVELIEST_FPS)), 1), len(span.times_s) - MARGIN
    find_sure_motion(span, work, _FIRST_STRIDES * stride, shares.excess)
    for turn in range(_TURNS):
        if _SPECTRUM_TURNS[0] <= turn <= _SPECTRUM_TURNS[1] and not span.stills:
            find_agreed_motion(centres, span, work, shares.excess, spectrum)
        weigh_motion(span, work, stride if turn else _FIRST_STRIDES * stride, shares)
        products = splat(0.0)
        for frame in range(MARGIN, end):
            add_rays(centres, span, work, frame, shares.excess, 0.1**turn)
            add_bones(bones, work, frame)
            add_motion(span, work, frame)
            eliminate(work, frame)
            products += substitute(work, frame)
        descend(bones, work, total(products), _ITERATIONS)
    assess(centres, bones, span, work, shares)
    drop_impossible(topology, bones, span, work)
    for frame in range(MARGIN + span.held, end):
        for joint in range(len(topology.depths)):
            span.sigma_m[frame, joint] *= scale
            for axis in range(3):
                span.points_m[frame, joint, axis] = work.points[frame, axis, joint] * scale
