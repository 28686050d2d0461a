"""Sources for nodes."""

from mocap.capture.appending import Appender, appending, cut_stamps, stamps_of
from mocap.capture.protocol import Kind, NodeRecording
from mocap.capture.take import ActiveRecording, Source, sleep_until

__all__ = [
    "ActiveRecording",
    "Appender",
    "Kind",
    "NodeRecording",
    "Source",
    "appending",
    "cut_stamps",
    "sleep_until",
    "stamps_of",
]
