"""The names beyond the Python API that `radar_pose` builds on, grouped so that each import stays light."""

from mocap.cores import cores
from mocap.errors import located, warn
from mocap.extras import need
from mocap.lazy import lazily
from mocap.methods import chosen
from mocap.progress import Progress, unreported
from mocap.workers import IN_PROCESS, Workers

__all__ = ["IN_PROCESS", "Progress", "Workers", "chosen", "cores", "lazily", "located", "need", "unreported", "warn"]
