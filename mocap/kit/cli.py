"""Command lines."""

from mocap.cli import batch, nodes, training
from mocap.cli.options import JsonOption
from mocap.cli.program import launch, program
from mocap.cli.terminal import complain, number, print_json, print_remarks, print_table, progress

__all__ = [
    "JsonOption",
    "batch",
    "complain",
    "launch",
    "nodes",
    "number",
    "print_json",
    "print_remarks",
    "print_table",
    "program",
    "progress",
    "training",
]
