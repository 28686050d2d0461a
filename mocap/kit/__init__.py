"""The names beyond the Python API that `radar_pose` builds on, grouped so that each import stays light."""

from mocap.errors import located
from mocap.extras import need
from mocap.lazy import lazily
from mocap.methods import chosen
from mocap.progress import Progress, unreported

__all__ = ["Progress", "chosen", "lazily", "located", "need", "unreported"]
