"""From raw radar captures and mocap's skeletons to a trained pose network."""

from typing import TYPE_CHECKING

from mocap import __version__ as __version__
from mocap.kit import lazily

if TYPE_CHECKING:
    from radar_pose.alignment import align_scenes as align_scenes
    from radar_pose.dataset.build import build_dataset as build_dataset
    from radar_pose.dataset.file import open_dataset as open_dataset
    from radar_pose.formats.radar_toml import load_placement as load_placement
    from radar_pose.formats.radar_toml import load_radar as load_radar
    from radar_pose.heatmaps import write_heatmaps as write_heatmaps
    from radar_pose.radar import Radar as Radar
    from radar_pose.recording import open_recording as open_recording
    from radar_pose.scenes import open_scenes as open_scenes
    from radar_pose.signal.points import point_matrices as point_matrices
    from radar_pose.signal.processor import Processing as Processing
    from radar_pose.signal.processor import Processor as Processor
    from radar_pose.simulate.signal import simulate_targets as simulate_targets
    from radar_pose.training.evaluate import evaluate as evaluate
    from radar_pose.training.export import export_run as export_run
    from radar_pose.training.predict import predict as predict
    from radar_pose.training.run import load_run as load_run
    from radar_pose.training.train import train as train

_HOMES = {
    "evaluate": "training.evaluate",
    "export_run": "training.export",
    "load_run": "training.run",
    "predict": "training.predict",
    "train": "training.train",
    "Processing": "signal.processor",
    "Processor": "signal.processor",
    "Radar": "radar",
    "align_scenes": "alignment",
    "build_dataset": "dataset.build",
    "load_placement": "formats.radar_toml",
    "load_radar": "formats.radar_toml",
    "open_dataset": "dataset.file",
    "open_recording": "recording",
    "open_scenes": "scenes",
    "point_matrices": "signal.points",
    "simulate_targets": "simulate.signal",
    "write_heatmaps": "heatmaps",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazily(globals(), _HOMES, "train")
