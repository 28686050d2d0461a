from .dataset.build import build_dataset as build_dataset
from .dataset.file import open_dataset as open_dataset
from .formats.radar_toml import load_placement as load_placement
from .formats.radar_toml import load_radar as load_radar
from .load.recording import open_recording as open_recording
from .load.scenes import open_scenes as open_scenes
from .model.radar import Radar as Radar
from .pipeline.align import align_scenes as align_scenes
from .pipeline.heatmaps import write_heatmaps as write_heatmaps
from .signal.points import point_matrices as point_matrices
from .signal.processor import Processing as Processing
from .signal.processor import Processor as Processor
from .simulate.signal import simulate_targets as simulate_targets
from .training.evaluate import evaluate as evaluate
from .training.export import export_run as export_run
from .training.predict import predict as predict
from .training.run import load_run as load_run
from .training.train import train as train

__version__: str
