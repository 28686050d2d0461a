"""The docs' `sh` and `python` blocks run as they stand, but for shorter training. Every other command is parsed."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

import mocap
import mocap.cli
import radar_pose
import radar_pose.cli
from tests.conftest import runner

DOCS = Path(__file__).parents[2] / "docs"
APPS = {"mocap": mocap.cli.app, "radar-pose": radar_pose.cli.app}


@pytest.fixture
def follow(run, capsys, monkeypatch, tmp_path):
    """Runs pages, and gives the names that their Python made."""
    programs = {"mocap": run, "radar-pose": runner(radar_pose.cli.main, capsys, monkeypatch, tmp_path)}

    def pages(*names):
        made = {}
        for name in names:
            for language, block in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / name).read_text(), re.DOTALL):
                block = re.sub(r"(steps[ =])300", r"\g<1>30", block)
                if language == "python":
                    exec(block, made)
                for program, *words in [
                    shlex.split(line, comments=True) for line in block.splitlines() if language == "sh"
                ]:
                    programs[program](*(each for word in words for each in sorted(glob.glob(word)) or [word]))
        return made

    return pages


def test_the_python_examples_run(run, follow):
    run("demo")
    names = follow("python.md")
    assert names["score"].mpjpe_mm < 25
    assert len(names["people"]) == 3
    assert len(mocap.load_poses("poses.h5")) == len(mocap.load_poses("poses.csv"))


def test_the_tutorial_runs_on_real_boards_and_videos(follow, data):
    ours = {"intrinsics": "intrinsics", "target_images": "target_images", "filmed": "walk01"}
    for source, name in ours.items():
        shutil.copytree(data / "treadmill" / source, f"lab/{name}", copy_function=shutil.copyfile)
    shutil.copyfile(data / "treadmill/targets.csv", "lab/targets.csv")
    for folder in filter(Path.is_dir, Path("lab").rglob("*")):
        folder.chmod(0o755)
    follow("tutorial.md", "check.md", "triangulate.md", "export.md")
    assert np.bincount(mocap.load_poses("lab/walk01").person).max() >= 90
    assert Path("runs/limbnet/eval.png").is_file()
    shutil.rmtree("radar-lab")


def test_the_radar_pages_run_from_simulating_to_a_trained_network(run, follow):
    names = follow("radar-datasets.md", "radar-captures.md", "radar-training.md")
    run("view", "radar-lab/scene03", "--poses", "radar-lab/scene03/radar_poses.h5", "-o", "view.png")
    truth = radar_pose.load_placement("radar-lab/truth.toml")
    assert np.linalg.norm(names["alignment"].placement.position_m - truth.position_m) < 0.03
    assert names["run"].record.finished
    assert len(names["poses"]) > 550
    assert Path("runs/limbnet/model.onnx").is_file()
    shutil.rmtree("radar-lab")


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_every_command_and_link_of_a_page_exists(page):
    text = page.read_text()
    blocks = "".join(re.findall(r"```(?:sh)?\n(.*?)```", re.sub(r"```(?!sh)\w+\n.*?```", "", text, flags=re.S), re.S))
    for program, line in re.findall(r"(?m)(?:^|bin/)(mocap|radar-pose) ([^&\n]*)", blocks):
        command, words = typer.main.get_command(APPS[program]), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(program, words)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_example_of_radar_settings_is_read(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (DOCS / "radar-captures.md").read_text(), re.DOTALL)
    (tmp_path / "radar.toml").write_text(text.replace("config =", "# config ="))
    assert radar_pose.load_radar(tmp_path / "radar.toml").shape == (32, 12, 128)
