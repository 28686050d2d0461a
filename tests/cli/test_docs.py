import re
import shutil
from pathlib import Path

import numpy as np

import mocap
import radar_pose
import radar_pose.cli
from tests.conftest import runner

DOCS = Path(__file__).parents[2] / "docs"


def test_the_python_examples_run(run):
    run("demo")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["score"].mpjpe_mm < 25
    assert len(names["people"]) == 3
    assert len(mocap.load_poses("poses.h5")) == len(mocap.load_poses("poses.csv"))


def test_the_radar_pages_run_from_simulating_to_a_trained_network(run, capsys, monkeypatch, tmp_path):
    programs = {"mocap": run, "radar-pose": runner(radar_pose.cli.main, capsys, monkeypatch, tmp_path)}
    names = {}
    for page in ("radar-datasets.md", "radar-captures.md", "radar-training.md"):
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
            if language == "python":
                exec(block.replace("steps=300", "steps=30"), names)
            for program, *arguments in map(
                str.split, block.replace("steps 300", "steps 30").splitlines() * (language == "sh")
            ):
                programs[program](*arguments)
    run("view", "radar-lab/scene03", "--poses", "radar-lab/scene03/radar_poses.h5", "-o", "view.png")
    truth = radar_pose.load_placement("radar-lab/truth.toml")
    assert np.linalg.norm(names["alignment"].placement.position_m - truth.position_m) < 0.03
    assert names["run"].record.finished
    assert len(names["poses"]) > 550
    assert Path("runs/limbnet/model.onnx").is_file()
    shutil.rmtree("radar-lab")


def test_the_example_of_radar_settings_is_read(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (DOCS / "radar-captures.md").read_text(), re.DOTALL)
    (tmp_path / "radar.toml").write_text(text.replace("config =", "# config ="))
    assert radar_pose.load_radar(tmp_path / "radar.toml").shape == (32, 12, 128)
