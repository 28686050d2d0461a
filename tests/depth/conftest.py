import pytest

import mocap.depth
from mocap.depth.recipes import RECIPES, Preset
from tests.depth.helpers import narrowed, standing_m, write_depth_scene


@pytest.fixture(scope="session")
def depth_lab(tmp_path_factory):
    lab = tmp_path_factory.mktemp("depth") / "lab"
    for seed, name in enumerate(("one", "two", "three")):
        write_depth_scene(lab / name, standing_m(40, seed)[:, None])
    return lab


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setitem(RECIPES, Preset.SMALL, narrowed())


@pytest.fixture(scope="session")
def depth_run(depth_lab):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES, Preset.SMALL, narrowed())
        return mocap.depth.train(depth_lab, ["three"], output=depth_lab.parent / "run", steps=1400)
