"""Compiled kernels are kept outside the package, and their number stays bounded."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mocap
from mocap.compiled.cache import KEPT_FOLDERS

PROBE = """
from mocap.compiled.jit import kernel

@kernel
def answer():
    return 42
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the user's cache on Linux")


@pytest.fixture
def install(tmp_path):
    """Makes a copy of what compiling needs, with one small kernel."""

    def copy(name="site"):
        source, package = Path(mocap.__file__).parent, tmp_path / name / "mocap"
        shutil.copytree(source / "compiled", package / "compiled", ignore=shutil.ignore_patterns("__pycache__"))
        (package / "model").mkdir()
        for file, text in {"__init__.py": "", "model/lens.py": "", "probe.py": PROBE}.items():
            (package / file).write_text(text)
        return package

    return copy


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Calls an install's kernel in a new process, and gives what that said."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run(package, answer=42):
        code = f"from mocap.probe import answer; assert answer() == {answer}"
        done = subprocess.run([sys.executable, "-B", "-c", code], cwd=package.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def test_nothing_is_left_in_the_package_and_equal_installs_share_their_kernels(install, call, tmp_path):
    package = install()
    before = set(package.rglob("*"))
    assert "Compiling" in call(package)
    assert set(package.rglob("*")) == before
    assert list(tmp_path.glob("cache/mocap/kernels/*/probe.answer*.nbc"))
    assert call(install("other")) == ""


def test_installs_that_differ_neither_use_nor_displace_each_others_kernels(install, call):
    first, edited, other_lens = install(), install("edited"), install("other_lens")
    (edited / "probe.py").write_text(PROBE.replace("42", "43"))
    (other_lens / "model/lens.py").write_text("# Kernels may inline this file.")
    assert all("Compiling" in said for said in (call(first), call(edited, 43), call(other_lens)))
    assert call(first) == ""


def test_the_least_recently_used_folders_are_removed(install, call, tmp_path):
    package, kernels = install(), tmp_path / "cache" / "mocap" / "kernels"
    call(package)
    (in_use,) = kernels.iterdir()
    unused = [kernels / f"numba0.1_{number:08x}" for number in range(KEPT_FOLDERS)]
    for time_s, folder in enumerate([in_use, *unused]):
        folder.mkdir(exist_ok=True)
        os.utime(folder, (time_s, time_s))
    call(package)
    (package / "model/lens.py").write_text("# Edited.")
    call(package)
    assert {in_use, *unused} - set(kernels.iterdir()) == set(unused[:2])


def test_a_cache_that_cannot_be_written_is_said_and_its_remedy_works(install, call, tmp_path, monkeypatch):
    package = install()
    (tmp_path / "cache").touch()  # A file in its place stops root too.
    assert "every run compiles anew. Set NUMBA_CACHE_DIR" in call(package)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    assert "cannot be written" not in call(package)
    assert list(tmp_path.glob("chosen/mocap/kernels/*/*.nbc"))


def test_a_user_without_a_home_can_compile(install, call, monkeypatch):
    package = install()
    (package / "__init__.py").write_text("import pwd; pwd.getpwuid = {}.__getitem__")
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    assert "Compiling" in call(package)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"\x2a\0\0\0", b"\x2b\0\0\0") + b" ",
    ],
    ids=["empty", "cut off", "another constant"],
)
def test_a_damaged_cache_is_rebuilt(install, call, tmp_path, suffix, damage):
    package = install()
    call(package)
    (path,) = tmp_path.glob(f"cache/mocap/kernels/*/*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert "Compiling" in call(package)
    assert call(package) == ""
