"""Imports point down, and light commands stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mocap
import radar_pose

PACKAGE = Path(mocap.__file__).parent
LAYERS = [
    {"errors", "util", "compiled"},
    {"model"},
    {"formats", "triangulate", "calib"},
    {"load", "detect", "export", "capture"},
    {"check", "simulate"},
    {"pipeline"},
    {"evaluate", "view", "label", "learn"},
    {"depth"},
    {"cli", "__main__", "__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for module in imports(path):
            assert not module.startswith("radar_pose"), path
            assert not (
                part in ("triangulate", "calib", "check") and module.startswith(("mocap.formats", "pathlib"))
            ), path
            if module.startswith("mocap."):
                assert LEVEL[module.split(".")[1]] <= LEVEL[part], f"{path} imports {module}"


def loaded_by(*arguments, program="mocap"):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-500:]
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["triangulate", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    loaded = loaded_by(*arguments)
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "h5py", "matplotlib", "av"}


def test_triangulating_from_the_cache_needs_no_compiler_learning_or_plotting(folder):
    loaded_by("triangulate", folder)
    loaded = loaded_by("triangulate", folder)
    assert "numba" in loaded
    assert not loaded & {"torch", "sklearn", "matplotlib", "cv2", "scipy.linalg", "scipy.optimize"}
    assert not any("Compiling" in line for line in loaded)


def test_files_are_read_ahead_before_numba_is_imported():
    modules = "mocap.pipeline.triangulate, mocap.formats.poses2d.read_ahead"
    code = f"import sys, {modules}; print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_first_run_says_that_it_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = "from mocap.simulate.rig import ring_rig; ring_rig(2).cameras[0].rays([1, 2])"
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True) for _ in range(2)]
    assert ["Compiling" in run.stderr for run in runs] == [True, False]


@pytest.mark.parametrize("package", [mocap, radar_pose])
def test_every_public_name_resolves(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


RADAR_LAYERS = [
    {"model"},
    {"formats", "signal"},
    {"load", "align", "capture"},
    {"simulate"},
    {"dataset", "networks"},
    {"pipeline"},
    {"training"},
    {"cli", "__main__", "__init__"},
]
SHARED_WITH_RADAR = {"", "errors", "util", "compiled", "model", "formats", "capture", "simulate", "learn", "cli"}


def test_radar_pose_points_down_and_uses_only_the_shared_packages_of_mocap():
    level = {name: level for level, names in enumerate(RADAR_LAYERS) for name in names}
    package = Path(radar_pose.__file__).parent
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        for module in imports(path):
            top, _, below = module.partition(".")
            assert top != "mocap" or below.partition(".")[0] in SHARED_WITH_RADAR, f"{path} imports {module}"
            assert not (part in ("signal", "align") and module.startswith(("radar_pose.formats", "pathlib"))), path
            if top == "radar_pose" and below:
                assert level[below.partition(".")[0]] <= level[part], f"{path} imports {module}"


def test_radar_help_imports_nothing_heavy():
    assert not loaded_by("heatmaps", "--help", program="radar_pose") & {"numpy", "torch", "h5py"}
