import copy
import struct

import numpy as np
import pytest
import torch

import mocap.depth
from mocap import InputError
from mocap.depth.network.build import build_network, for_inference
from mocap.depth.network.darknet import Darknet, Layer, load_darknet_weights
from mocap.depth.network.decode import find_centres
from mocap.depth.recipes import RECIPES, Preset
from mocap.depth.training.examples import LabelledSet, PersonPatches
from mocap.depth.training.tasks import JointTask
from tests.depth.helpers import narrowed

PAPER = RECIPES[Preset.PAPER]


def joint_task(lab, recipe, batch):
    labelled = LabelledSet(lab / "one", mocap.depth.Hints())
    patches = PersonPatches.of(labelled.examples(labelled.takes, step=8), repair=True)
    task = JointTask(build_network(recipe.joints.shape, 15), batch, patches, [], recipe.crop)
    task.set_up(torch.device("cpu"))
    torch.manual_seed(0)
    return task


def test_the_paper_s_network_has_yolov3_s_size_and_takes_a_step(depth_lab):
    with torch.device("meta"):
        person = build_network(PAPER.with_backbone(3, None).person.shape, 1)
    depth_outputs = 3 * (1024 + 512 + 256 + 3)
    assert sum(each.numel() for each in person.parameters()) - depth_outputs == 61_523_734
    assert sum(isinstance(each, Layer) for each in person.yolo.backbone.modules()) == 52
    task = joint_task(depth_lab, PAPER, 2)
    batch, optimiser = task.batch(1), torch.optim.SGD(task.network.parameters(), 1e-6)
    assert batch[0].shape == (2, 416, 416)
    (before := task.network.loss(*batch)).backward()
    optimiser.step()
    with torch.no_grad():
        assert task.network.loss(*batch) < before


@pytest.mark.parametrize("preset", list(Preset))
def test_a_network_that_fits_its_targets_decodes_to_them(preset, depth_lab):
    task = joint_task(depth_lab, narrowed(preset, input_px=(128, 128), stem=0, blocks=(0,) * 5), 2)
    images, _, depths, weights = task.batch(1)
    places = torch.cartesian_prod(torch.arange(4), torch.arange(4))[:15] * 32 + 4 + 24 * torch.rand(2, 15, 2)
    boxes_px, learner = torch.cat([places - 10, places + 10], -1), task.network
    raw = torch.nn.Parameter(learner.yolo(images).detach())
    learner.yolo.forward, optimiser = lambda _: raw, torch.optim.Adam([raw], 0.3)
    for step in range(200):
        optimiser.param_groups[0]["lr"] = 0.3 * (1 - step / 200)
        optimiser.zero_grad()
        learner.loss(images, boxes_px, depths, torch.ones_like(weights)).backward()
        optimiser.step()
    found = find_centres(learner.yolo, images.numpy())
    assert found[..., :2] == pytest.approx(places.numpy(), abs=0.3)
    assert found[..., 2] == pytest.approx(depths.numpy(), abs=0.03)


def test_bfloat16_gives_the_gradients_of_float32_where_kernels_overhang(depth_lab):
    task = joint_task(depth_lab, RECIPES[Preset.SMALL], 8)
    batch, slopes = task.batch(1), []
    for halved in (False, True):
        network = copy.deepcopy(task.network).eval().to(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16, halved):
            network.loss(*batch).backward()
        slopes.append([each.grad.flatten() for each in network.parameters() if each.ndim == 4])
    assert min(torch.cosine_similarity(*pair, 0, 0) for pair in zip(*slopes, strict=True)) > 0.9


def test_folding_the_norms_changes_no_output():
    yolo, images = build_network(RECIPES[Preset.SMALL].person.shape, 1).yolo, torch.randn(2, 96, 128)
    for _ in range(30):
        yolo(images)
    assert torch.allclose(yolo.eval()(images), for_inference(yolo, "cpu")(images), atol=1e-3)


@pytest.mark.parametrize("header", [struct.pack("<iiiq", 0, 2, 0, 5), struct.pack("<iiii", 0, 1, 0, 5)], ids=len)
def test_darknet_s_order_of_weights(header, tmp_path):
    backbone = Darknet(narrowed(Preset.PAPER, stem=4, channels=3).person.shape)
    (tmp_path / "w").write_bytes(header + np.arange(300_000, dtype="<f4").tobytes())
    load_darknet_weights(backbone, tmp_path / "w")
    convolution, norm, _ = backbone.stem
    assert [each[0].item() for each in (norm.bias, norm.weight, norm.running_mean, norm.running_var)] == [0, 4, 8, 12]
    assert convolution.weight[1, 2, 0, 1] == 16 + 27 + 18 + 1
    assert backbone.stages[0][0][1].bias[0] == 16 + 4 * 27
    for content, message in ((header + bytes(99), "too short"), (b"text" * 300_000, "holds no weights")):
        (tmp_path / "w").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_darknet_weights(backbone, tmp_path / "w")


def test_a_hub_backbone_starts_from_its_weights_and_loads_without_them(run, narrow, depth_lab, tmp_path):
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, layer_type="basic")
    (model := ResNetForImageClassification(config)).save_pretrained(tmp_path / "model")
    figures = run("depth", "train", depth_lab, "--pretrained", tmp_path / "model", "--steps", 2, "--json")
    (tmp_path / "model/model.safetensors").unlink()
    ours = mocap.depth.load_run(figures["run"]).joints.backbone.model.embedder.embedder.convolution.weight
    assert figures["channels"] == 3
    assert torch.allclose(ours, model.resnet.embedder.embedder.convolution.weight, atol=0.01)
