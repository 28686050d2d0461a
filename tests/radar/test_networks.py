from dataclasses import replace

import numpy as np
import pytest
import torch

from mocap.learn.hardware import Hardware, channels_last
from radar_pose import open_dataset
from radar_pose.networks.build import build_network, usual_parameters
from radar_pose.networks.norm import Norm
from radar_pose.networks.recipes import RECIPES
from radar_pose.training import examples
from radar_pose.training.examples import design_for, estimate, features_of, stored_blocks
from radar_pose.training.task import PoseTask


@pytest.fixture(scope="module")
def dataset(lab):
    return open_dataset(lab)


def network_of(dataset, model, **changes):
    return build_network(design_for(RECIPES[model].changed(**changes), dataset, dataset.splits[:1]))


def features(network, dataset, frames):
    take = replace(dataset.splits[0], end=frames)
    return torch.cat(list(features_of(network, stored_blocks(dataset, take, network.arrays))))


@pytest.mark.parametrize(
    "recipe", [each for each in RECIPES.values() if each.published_parameters], ids=lambda each: each.model
)
def test_parameters_are_within_a_tenth_of_the_published(recipe):
    assert usual_parameters(recipe) == pytest.approx(recipe.published_parameters, rel=0.1)


@pytest.mark.parametrize("model", RECIPES)
def test_every_weight_of_every_network_learns(model, dataset):
    network = network_of(dataset, model, batch=3)
    task = PoseTask(network, dataset, dataset.splits[:2])
    task.set_up(torch.device("cpu"))
    torch.manual_seed(0)
    batch, optimiser, losses = task.batch(1), torch.optim.Adam(network.parameters(), 1e-4), []
    for _ in range(2):
        torch.manual_seed(0)
        optimiser.zero_grad()
        losses.append(network.loss(*batch))
        losses[-1].backward()
        optimiser.step()
    assert losses[1] < losses[0]
    assert [name for name, each in network.named_parameters() if each.grad is None or not each.grad.any()] == []
    poses_m = estimate(network.eval(), [features(network, dataset, 2)])
    assert poses_m.shape == (2, 14, 3)
    assert np.isfinite(poses_m).all((0, 1)).tolist() == [True, network.gives_3d, True]


@pytest.mark.parametrize(("model", "clip"), [("r3d-pose", 30), ("densenet40", 30), ("resnet18", 10)])
def test_mixed_precision_gives_sound_gradients_where_clips_get_short(model, clip, dataset):
    if Hardware("cpu").precision == "32-true":
        pytest.skip("this processor has no bfloat16")
    network = network_of(dataset, model, batch=4, clip=clip)
    task, sizes = PoseTask(network, dataset, dataset.splits[:2]), []
    task.set_up(torch.device("cpu"))
    channels_last(network, "cpu")
    for mixed in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, mixed):
            loss = network.loss(*task.batch(1))
        sizes.append(
            [float(each.norm()) for each in torch.autograd.grad(loss, [w for w in network.parameters() if w.ndim == 5])]
        )
    assert np.abs(np.log(np.divide(*sizes))).max() < 1.5


@pytest.mark.parametrize("model", ["limbnet", "limbnet-points"])
@pytest.mark.parametrize("causal", [False, True])
def test_a_pose_depends_on_just_the_frames_that_it_claims(model, causal, dataset):
    network = network_of(dataset, model, causal=causal, context_s=0.4).eval()
    given = features(network, dataset, 200)
    changed = torch.cat([given[:100], given[10:11], given[101:]])
    differs = np.flatnonzero((estimate(network, [given]) != estimate(network, [changed])).any((1, 2)))
    assert 100 - network.after <= differs[0] <= 100 < differs[-1] <= 100 + network.before
    assert (differs[0] == 100) == causal


@pytest.mark.parametrize("model", ["limbnet", "resnet18"])
def test_long_recordings_are_estimated_in_pieces_with_the_same_result(model, dataset, monkeypatch):
    network = network_of(dataset, model).eval()
    given = features(network, dataset, 300 if model == "limbnet" else 70)
    whole = estimate(network, [given])
    monkeypatch.setattr(examples, "_RUN_FRAMES", 20)
    assert estimate(network, given.split(7)) == pytest.approx(whole, abs=1e-4)


@pytest.mark.parametrize("model", ["limbnet", "limbnet-points"])
def test_mirrored_echoes_give_a_mirrored_pose(model, dataset):
    network = network_of(dataset, model).eval()
    network.whereabouts.weight.data[:, -1] = 0  # It is then not told which side it sees.
    rows = {name: dataset[name][:50] for name in network.arrays}
    mirror = {
        "points": lambda points: points * np.float16([-1, 1, 1, 1, 1]),
        "doppler_azimuth": lambda maps: maps[..., ::-1],
    }
    mirrored = {name: mirror.get(name, np.asarray)(each) for name, each in rows.items()}
    plain_m, mirrored_m = (estimate(network, features_of(network, [each])) for each in (rows, mirrored))
    assert mirrored_m[:, dataset.contents.skeleton.mirrored] * [-1, 1, 1] == pytest.approx(plain_m, abs=1e-3)


@pytest.mark.parametrize("model", ["limbnet", "resnet18"])
def test_no_clip_reaches_outside_its_training_take(model, dataset):
    network = network_of(dataset, model, batch=2000)
    network.arrays, network.inputs, network.prepare = ("time_s",), lambda rows: rows["time_s"], lambda times_s: times_s
    training = [take for take in dataset.splits if take.split == "train"]
    task = PoseTask(network, dataset, dataset.splits)
    task.set_up(torch.device("cpu"))
    times_s, _, weights = task.batch(1)
    assert set(times_s.flatten().tolist()) <= set(dataset["time_s"][:][examples.rows_of(training)].tolist())
    assert 0 <= times_s.diff().min() <= times_s.diff().max() < 0.06
    assert weights.any(-1).any(-1).all()


@pytest.mark.parametrize("channels", [8, 18])
@pytest.mark.parametrize(("dtype", "slack"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
def test_the_folded_norm_equals_pytorch_s(channels, dtype, slack):
    torch.manual_seed(0)
    given, slope = (torch.randn(2, 8, 8, 32, 16, channels) + torch.randn(16, channels)).permute(0, 1, 5, 2, 3, 4)
    results = []
    for norm, kind in ((Norm(channels), dtype), (torch.nn.BatchNorm3d(channels), torch.float32)):
        norm.weight.data = torch.linspace(-1, 2, channels)
        features = given.to(kind).clone().requires_grad_()
        normed = norm(features)
        gradients = torch.autograd.grad(normed, [features, *norm.parameters()], slope.to(kind))
        results.append([normed, *gradients, norm.running_mean, norm.running_var])
    assert "Permute" in results[0][0].grad_fn.name()
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < slack * theirs.norm()
