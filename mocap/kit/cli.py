"""Command lines."""

from mocap.cli.options import JsonOption
from mocap.cli.program import launch, program
from mocap.cli.terminal import number, print_json, print_remarks, print_table, progress

__all__ = [
    "JsonOption",
    "launch",
    "number",
    "print_json",
    "print_remarks",
    "print_table",
    "program",
    "progress",
]
