"""Sources for nodes."""

from mocap.capture.appending import Appender, appending, cut_stamps, stamps_of
from mocap.capture.protocol import Kind, Recording
from mocap.capture.take import Source, Take, sleep_until

__all__ = ["Appender", "Kind", "Recording", "Source", "Take", "appending", "cut_stamps", "sleep_until", "stamps_of"]
