"""Reads 2D poses in forked processes, while this one imports and loads its kernels.

That saves about 0.1 s of the 0.7 s that a short scene takes. Whatever a child leaves undone, for any reason, is read
again in the parent, which also reports the error.
"""

import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from mocap.formats.poses2d.read import read_poses2d
from mocap.model.detections import Poses2D, SpilledKeypoints
from mocap.util.cores import cores

_MAX_WORKERS = 4  # Each holds a whole file in memory.
_MAX_PATHS = 128  # Each keeps temporary files open.


@contextmanager
def reading_ahead(paths: list[Path]) -> Iterator[Callable[[Path], Poses2D]]:
    """A stand-in for `read_poses2d`. Enter it before starting any thread: it forks, on Linux."""
    workers = min(cores(), _MAX_WORKERS, len(paths)) if sys.platform == "linux" else 0
    if workers < 2 or len(paths) > _MAX_PATHS:
        yield read_poses2d
        return
    with ExitStack() as files:
        # Nameless files, so that nothing is left behind and nobody else can write what is unpickled.
        jobs = {path: (SpilledKeypoints(), files.enter_context(tempfile.TemporaryFile())) for path in paths}
        children = [_fork({path: jobs[path] for path in paths[first::workers]}) for first in range(workers)]

        def read(path: Path) -> Poses2D:
            while children:
                os.waitpid(children[-1], 0)
                children.pop()
            try:
                keypoints, description = jobs[path]
                description.seek(0)
                poses, keypoints.shape = pickle.load(description)
            except (KeyError, EOFError, pickle.UnpicklingError):
                return read_poses2d(path)
            if not keypoints.shape[0]:
                return poses
            return poses._replace(detections=replace(poses.detections, keypoints=keypoints))

        try:
            yield read
        finally:
            for child in children:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _fork(jobs: dict[Path, tuple[SpilledKeypoints, IO[bytes]]]) -> int:
    if child := os.fork():
        return child
    try:
        for path, (keypoints, description) in jobs.items():
            poses = read_poses2d(path)
            for _, block in poses.detections.blocks():
                keypoints.extend([block])
            if len(poses.detections):
                poses = poses._replace(detections=replace(poses.detections, keypoints=block[:0]))
            pickle.dump((poses, keypoints.shape), description)
            description.flush()
    finally:
        os._exit(0)
