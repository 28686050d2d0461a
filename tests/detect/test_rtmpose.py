"""RTMPose's trained weights are not used here. Its steps are held against MMPose's own, on random weights."""

import os
import threading
import warnings
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import mocap
from mocap.detect import weights
from mocap.detect.mmpose import MMPoseModel, import_apis
from mocap.detect.model import Region
from mocap.detect.rtmpose import BoxDetector, RTMPose
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.video import write_video

pytestmark = pytest.mark.filterwarnings("ignore")

BOXES = np.array([[100, 40, 220, 400], [300, 200, 630, 330], [-20, -30, 90, 140]], float)
REGIONS = [Region(*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2])) for box in BOXES]
IMAGE = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC
)


def fixed_model(path, size_px, **outputs):
    """An ONNX file that answers every image alike."""
    image = onnx.helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, *size_px[::-1]])
    tensors = {name: onnx.numpy_helper.from_array(value) for name, value in outputs.items()}
    nodes = [onnx.helper.make_node("Constant", [], [name], value=tensor) for name, tensor in tensors.items()]
    results = [onnx.helper.make_tensor_value_info(name, each.data_type, each.dims) for name, each in tensors.items()]
    graph = onnx.helper.make_graph(nodes, "fixed", [image], results)
    path.parent.mkdir(exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 11)]), path)


def fixed_finder(path):
    """One person, one doubtful person, and a chair."""
    boxes = np.float32([[[50, 20, 110, 200, 0.9], [0, 0, 9, 9, 0.2], [5, 5, 90, 90, 0.8]]])
    fixed_model(path, (320, 320), dets=boxes, labels=np.array([[0, 0, 56]]))


def config(name):
    mmpose = pytest.importorskip("mmpose", reason="tools/install_mmpose.sh has not run")
    return next((Path(mmpose.__file__).parent / ".mim" / "configs").rglob(f"{name}.py"))


def randomised(name, path):
    """The model, with weights that keep a picture's detail alive through all its layers; and their checkpoint."""
    source = config(name)
    import torch

    torch.manual_seed(0)
    model = import_apis().init_model(source, device="cpu")
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
    with torch.no_grad():
        model.train().extract_feat(
            torch.nn.functional.interpolate(torch.randn(4, 3, 16, 12), (256, 192), mode="bicubic")
        )
    torch.save({"state_dict": model.eval().state_dict(), "meta": {"sigmas": np.ones(3, np.float32)}}, path)
    return model


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """RTMPose-t for Halpe's joints, and a folder with its checkpoint and its ONNX."""
    folder = tmp_path_factory.mktemp("rtmpose")
    with warnings.catch_warnings(action="ignore"):
        model = randomised("rtmpose-t_8xb1024-700e_body8-halpe26-256x192", folder / "random.pth")
        import torch

        class Tensors(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = model

            def forward(self, images):
                return self.model._forward(images)

        names = {"input_names": ["input"], "output_names": ["simcc_x", "simcc_y"]}
        batched = {name: {0: "batch"} for each in names.values() for name in each}
        torch.onnx.export(
            Tensors().eval(),
            torch.zeros(1, 3, 256, 192),
            folder / "pose.onnx",
            dynamic_axes=batched,
            dynamo=False,
            **names,
        )
    fixed_finder(folder / "yolox.onnx")
    return model, folder


def test_our_crops_and_decoding_give_mmposes_keypoints(exported):
    model, folder = exported
    model.test_cfg["flip_test"] = False
    theirs = [each.pred_instances for each in import_apis().inference_topdown(model, IMAGE, BOXES)]
    pose = RTMPose(folder, 1)
    ours = np.array([each.keypoints for each in pose.estimate([(IMAGE, region) for region in REGIONS])])
    assert pose.skeleton.name == "halpe26"
    np.testing.assert_allclose(
        ours[..., 2], np.concatenate([each.keypoint_scores for each in theirs]), rtol=0.02, atol=0.002
    )
    misses_px = np.abs(ours[..., :2] - np.concatenate([each.keypoints for each in theirs])).max(-1)
    assert np.mean(misses_px < 0.01) > 0.95  # Rounding can tip a tie between random peaks.
    swapped = np.array(
        [each.keypoints for each in pose.estimate([(IMAGE[..., ::-1].copy(), region) for region in REGIONS])]
    )
    assert np.mean(np.abs(swapped - ours)[..., :2].max(-1) < 0.01) < 0.5  # So the weights do look at the picture.


@pytest.mark.parametrize("size_px", [(640, 480), (333, 777)])
def test_the_finder_sees_what_mmdet_would_give_it(tmp_path, size_px):
    config("rtmo-s_8xb32-600e_coco-640x640")
    import_apis()
    from mmdet.datasets.transforms import Pad, Resize

    image = cv2.resize(IMAGE, size_px)
    theirs = Pad(size=(320, 320), pad_val={"img": (114, 114, 114)})(Resize((320, 320), keep_ratio=True)({"img": image}))
    fixed_finder(tmp_path / "yolox.onnx")
    padded, factors = BoxDetector(tmp_path, 1).prepared(image)
    np.testing.assert_array_equal(padded, theirs["img"])
    np.testing.assert_allclose(factors, theirs["scale_factor"])


def test_a_config_runs_through_mmpose(run, exported):
    model, folder = exported
    source = config("rtmpose-t_8xb1024-700e_body8-halpe26-256x192")
    pose = MMPoseModel(source, folder / "random.pth", lambda: BoxDetector(folder, 1))
    model.test_cfg["flip_test"] = True
    theirs = np.concatenate(
        [each.pred_instances.keypoints for each in import_apis().inference_topdown(model, IMAGE, BOXES)]
    )
    np.testing.assert_allclose(
        [each.keypoints[:, :2] for each in pose.estimate([(IMAGE, each) for each in REGIONS])], theirs, atol=0.01
    )
    write_video(Path("s/videos/a.mp4"), [IMAGE] * 2, 30)
    run("detect", "s", "--model", source, "--checkpoint", folder / "random.pth", "--finder", folder)
    assert read_poses2d(Path("s/poses2d/a.json")).joints[:2] == ("nose", "left_eye")
    other = config("rtmpose-s_8xb256-420e_coco-256x192")
    assert "is not of" in run("detect", "s", "--model", other, "--checkpoint", folder / "random.pth", code=1).err


def test_a_bottom_up_config_needs_no_finder(tmp_path):
    randomised("rtmo-s_8xb32-600e_coco-640x640", tmp_path / "random.pth")
    pose = MMPoseModel(config("rtmo-s_8xb32-600e_coco-640x640"), tmp_path / "random.pth", pytest.fail)
    pose._model.test_cfg.update(score_thr=0.0, nms_pre=5)
    people = pose.estimate([(IMAGE, *pose.find(IMAGE))])
    assert (pose.bottom_up, pose.skeleton.name) == (True, "coco17")
    assert {each.keypoints.shape for each in people} == {(17, 3)}


def test_a_checkpoint_cannot_run_code(exported, tmp_path):
    import torch

    class Program:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Program()}, tmp_path / "bad.pth")
    with pytest.raises(mocap.InputError, match="holds more than weights"):
        MMPoseModel(config("rtmpose-t_8xb1024-700e_body8-halpe26-256x192"), tmp_path / "bad.pth", pytest.fail)
    assert not (tmp_path / "ran").exists()


def test_the_default_model_is_fetched_once_and_finds_its_person(run, tmp_path, monkeypatch):
    peaks = [
        np.eye(bins, dtype=np.float32)[None, first : first + 26 * 8 : 8] for bins, first in ((384, 100), (512, 150))
    ]
    fixed_finder(tmp_path / "0.onnx")
    fixed_model(tmp_path / "1.onnx", (192, 256), simcc_x=peaks[0], simcc_y=peaks[1])
    for index, name in enumerate(weights.RTMPOSE_ARCHIVES):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.write(tmp_path / f"{index}.onnx", f"../20230831/{name}/end2end.onnx")
    damaged = tmp_path / f"{weights.RTMPOSE_ARCHIVES[1]}.zip"
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:5000] + b"\1" + whole[5001:])
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("MOCAP_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("MOCAP_RTMPOSE_SERVER", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_video(Path("s/videos/a.mp4"), [IMAGE], 30)
    try:
        assert "arrived damaged" in run("detect", "s", code=1).err
        damaged.write_bytes(whole)
        run("detect", "s")
    finally:
        server.shutdown()
        server.server_close()
    run("detect", "s", "--force")
    (person,) = read_poses2d(Path("s/poses2d/a.json")).detections.keypoints
    # The box is 120 by 360 around (160, 220), so the crop is 337.5 by 450.
    np.testing.assert_allclose(
        person[0], [160 + (100 / 384 - 0.5) * 337.5, 220 + (150 / 512 - 0.5) * 450, 1], atol=0.01
    )
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
