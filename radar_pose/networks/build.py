"""From a design to its network."""

import torch

from radar_pose.model.keypoints import SKELETON
from radar_pose.networks import backbones, thesis
from radar_pose.networks.limbnet import LimbNet
from radar_pose.networks.network import Design, Grid, Network, Normalisation
from radar_pose.networks.recipes import Recipe

NETWORKS: dict[str, type[Network]] = {
    "limbnet": LimbNet,
    "limbnet-points": LimbNet,
    **dict.fromkeys(backbones.POOLED, thesis.Regressor),
    "r3d-pose": thesis.R3dPose,
    "mm-pose": thesis.MmPose,
    "mm-pose-points": thesis.MmPoseOfPoints,
    "posecapture": thesis.PoseCapture,
    "posecapture-decoder": thesis.PoseCaptureDecoder,
}


def build_network(design: Design, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return NETWORKS[design.recipe.model](design)


def usual_parameters(recipe: Recipe) -> int:
    """For the thesis's radars and keypoints, in a room of 5 m."""
    grid = Grid(0.025, ("azimuth", "elevation"), tuple(0.044 * n for n in range(112)), tuple(range(-62, 63, 4)), 9, 128)
    normalisation = Normalisation(((0.0, 3.0, 0.0),) * len(SKELETON), (1.0, 1.0, 1.0))
    return build_network(Design(recipe, grid, normalisation, SKELETON)).parameter_count
