"""As tests/test_full_disk.py, for `mocap depth`. Its predictions are written as any poses are."""

import pytest

from mocap.depth.recipes import RECIPES, Preset
from tests.depth.helpers import narrowed

pytest.importorskip("resource")

from tests.full_disk import assert_fails_cleanly, in_another_process, limited


def use_narrow_networks():
    RECIPES[Preset.SMALL] = narrowed(batch=2)


def test_a_run_and_its_picture(depth_lab, tmp_path):
    train = f"mocap depth train {depth_lab} --test three --steps 2 -o"
    with in_another_process() as pool:
        assert pool.submit(limited, tmp_path, f"{train} whole", None, use_narrow_networks).result()[0] == 0
        assert_fails_cleanly(pool, tmp_path, "mocap depth eval whole -o a.png")
        code, errors = pool.submit(limited, tmp_path, f"{train} cut", 10_000).result()
    assert (code, "weights.safetensors: cannot be written" in errors) == (1, True), errors
    assert {path.name for path in (tmp_path / "cut").rglob("*") if path.is_file()} == {"run.json"}
