import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from mocap.cli import main
from mocap.simulate.scene import write_scene
from tests.helpers import simulated

QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]

if "PYTEST_XDIST_WORKER" in os.environ:  # PyTorch's threads spin while they wait for a core that another worker has.
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """These folders' tests share costly fixtures or ports, so each runs in one process."""
    for item in items:
        if item.path.parent.name in ("radar", "depth", "capture"):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public recordings are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def walk():
    """A scene of 4 cameras and 2 people, and its truth."""
    return simulated(cameras=4, people=2, seconds=2)


@pytest.fixture
def folder(walk, tmp_path):
    """That scene as files."""
    write_scene(tmp_path / "lab" / "walk", *walk)
    return tmp_path / "lab" / "walk"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs `mocap ...` in an empty folder, and checks its exit code."""
    return runner(main, capsys, monkeypatch, tmp_path)


def runner(main, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["mocap", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return json.loads(out) if "--json" in arguments and out else SimpleNamespace(out=out, err=err)

    return command


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)
