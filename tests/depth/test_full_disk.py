"""As tests/test_full_disk.py, for `mocap depth`. Its training writes as the radar's does."""

import pytest

pytest.importorskip("resource")

from tests.full_disk import assert_fails_cleanly, in_another_process


def test_what_a_run_writes(depth_lab, depth_run, tmp_path):
    with in_another_process() as pool:
        for command in (
            f"predict {depth_run.folder} {depth_lab}/three -o a.csv --picture a.png",
            f"eval {depth_run.folder} -o b.png",
        ):
            assert_fails_cleanly(pool, tmp_path, f"mocap depth {command}")
