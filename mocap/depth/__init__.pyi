from .detector import Detector as Detector
from .formats.images import Hints as Hints
from .prediction import predict as predict
from .run import load_run as load_run
from .training.evaluate import evaluate as evaluate
from .training.train import train as train
