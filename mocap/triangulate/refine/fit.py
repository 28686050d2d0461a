"""Minimises the package's cost for one person over a span of frames, by iteratively reweighted least squares (IRLS)."""

import numpy as np

from mocap.compiled.jit import kernel, routine
from mocap.compiled.simd import splat, total
from mocap.compiled.vectors import XYZ, copy_vector
from mocap.triangulate.online.noise import NoiseModel
from mocap.triangulate.refine.initialise import cast_span, initialise, noise_shares, remove_spikes
from mocap.triangulate.refine.motion_prior import add_motion, find_sure_motion, weigh_motion
from mocap.triangulate.refine.plausibility import drop_impossible
from mocap.triangulate.refine.side_state import SideArrays
from mocap.triangulate.refine.sides import resolve_sides
from mocap.triangulate.refine.solver import conjugate_gradients, factorise, substitute_forward
from mocap.triangulate.refine.spectrum import Spectrum, find_agreed_motion
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan, Workspace
from mocap.triangulate.refine.terms import add_bones, add_rays
from mocap.triangulate.refine.topology import Topology
from mocap.triangulate.refine.uncertainty import estimate_errors

_MOTION_FPS = 30.0  # Motion is judged from frames this far apart, whatever the rate,
_FIRST_STRIDES = 3  # and at first from further apart, while the noise is still in it.
_ROUNDS = 5
_FIRST_SPECTRUM_ROUND = 2  # From here on, the agreed motion is estimated.
_ANNEALING = 0.1  # Each round leaves this share of the slack that the rays get for a poor guess.
_CG_ITERATIONS = 3  # In each round.


@kernel
def fit_span(
    lenses: np.ndarray,
    topology: Topology,
    noise: NoiseModel,
    keypoints: np.ndarray,
    bones: BonePriors,
    span: PersonSpan,
    work: Workspace,
    sides: SideArrays,
    spectrum: Spectrum,
) -> None:
    """`lenses` have the axes (rig, camera)."""
    cast_span(lenses, noise, keypoints, span, work)
    resolve_sides(topology, bones, span, work, sides)
    initialise(span, work)
    shares = noise_shares(span, work)
    if not span.stills:
        remove_spikes(span, work)
    stride = max(round(1.0 / (span.step_s * _MOTION_FPS)), 1)
    find_sure_motion(span, work, _FIRST_STRIDES * stride, shares.rescale)
    for done in range(_ROUNDS):
        if done >= _FIRST_SPECTRUM_ROUND and not span.stills:
            find_agreed_motion(span, work, shares.rescale, spectrum)
        weigh_motion(span, work, stride if done else _FIRST_STRIDES * stride, shares)
        gauss_newton_step(bones, span, work, shares.rescale, _ANNEALING**done, _CG_ITERATIONS)
    estimate_errors(bones, span, work, shares)
    drop_impossible(topology, bones, span, work)
    for frame in range(span.free, span.end):
        for joint in range(len(topology.depths)):
            copy_vector(span.points_m[frame, joint], work.points[frame, XYZ, joint] * span.scale)


@routine
def gauss_newton_step(
    bones: BonePriors, span: PersonSpan, work: Workspace, rescale: float, slack: float, iterations: int
) -> None:
    """Each frame is linearised and factorised in one sweep, while it is in the processor's cache."""
    products = splat(0.0)
    for frame in range(MARGIN, span.end):
        add_rays(span, work, frame, rescale, slack)
        add_bones(bones, work, frame)
        add_motion(span, work, frame)
        factorise(work, frame)
        products += substitute_forward(work, frame)
    conjugate_gradients(bones, work, span.end, total(products), iterations)
