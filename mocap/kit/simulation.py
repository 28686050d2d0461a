"""Simulated people and cameras."""

from mocap.simulate.motion import gesturing_person
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene, write_scene

__all__ = ["gesturing_person", "ring_rig", "simulate_scene", "write_scene"]
