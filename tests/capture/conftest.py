"""Nodes as real processes on loopback."""

import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from mocap.formats.video import write_video

TOKEN = "a secret"


def numbered(frames):
    """Each frame is as bright as its number."""
    return (np.full((48, 64, 3), 20 + 8 * frame, np.uint8) for frame in range(frames))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    write_video(path := tmp_path_factory.mktemp("clip") / "clip.mp4", numbered(25), 50)
    return path


class Nodes:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def launch(self, name, source, *more, program="mocap", port=0, before=""):
        """`before` is Python that runs in the node first."""
        code = f"{before}\nfrom {program}.cli import main\nmain()"
        line = ["node", "--name", name, "--source", source, "--port", port, "-o", self.folder, *more]
        self.processes.append(subprocess.Popen([sys.executable, "-c", code, *map(str, line)], stdout=subprocess.PIPE))
        return SimpleNamespace(process=self.processes[-1], folder=self.folder / name)

    def ready(self, node):
        node.address, node.port = re.search(r"(127.0.0.1:(\d+)) ", node.process.stdout.readline().decode()).groups()
        return node

    def __call__(self, *arguments, **options):
        return self.ready(self.launch(*arguments, **options))


@pytest.fixture
def nodes(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCAP_TOKEN", TOKEN)
    monkeypatch.delenv("MOCAP_NODES", raising=False)
    monkeypatch.setattr("mocap.capture.start._LEAD_S", 0.4)
    monkeypatch.setattr("mocap.capture.collect._PATIENCE_S", 1.0)
    yield (started := Nodes(tmp_path / "store"))
    for process in started.processes:
        process.kill()
        process.communicate()


def given(*nodes):
    return [word for node in nodes for word in ("--node", node.address)]
