import shutil

import pytest

import mocap
from radar_pose import align_scenes, build_dataset, open_scenes, train
from radar_pose.cli import main
from radar_pose.pipeline.align import store_alignment
from radar_pose.simulate.environment import simulate_environment
from radar_pose.simulate.performances import built_in_performances
from tests.conftest import runner
from tests.radar.helpers import radar_of


@pytest.fixture
def radar_run(capsys, monkeypatch, tmp_path):
    """As `run`, for `radar-pose ...`."""
    return runner(main, capsys, monkeypatch, tmp_path)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """Three simulated scenes of a small crossed pair: triangulated, aligned, and with a training set."""
    folder = tmp_path_factory.mktemp("radar") / "lab"
    radar = radar_of("xpective", sample_rate_ksps=1500, chirp_period_us=200, loops=20)
    for name in simulate_environment(folder, built_in_performances(3, 12, 7), radar, seed=7).offsets_s:
        mocap.Reconstruction(mocap.load_scene(folder / name)).save(folder / name / "poses3d.h5")
    scenes = open_scenes(folder)[1]
    store_alignment(align_scenes(scenes), scenes, folder / "radar.toml")
    build_dataset(folder).dataset.file.close()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def own_lab(lab, tmp_path):
    """A copy to change, without the training set. The captures are links."""

    def copy(source, target):
        return target.symlink_to(source) if source.suffix == ".bin" else shutil.copy(source, target)

    path, ignore = type(lab), shutil.ignore_patterns("dataset.*")
    return shutil.copytree(lab, tmp_path / "lab", ignore=ignore, copy_function=lambda a, b: copy(path(a), path(b)))


@pytest.fixture(scope="session")
def trained(lab, tmp_path_factory):
    """A short run of the default network."""
    return train(lab, output=tmp_path_factory.mktemp("runs") / "run", steps=120)
