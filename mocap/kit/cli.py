"""Command lines."""

from mocap.cli.options import JsonOption, parse_length
from mocap.cli.program import launch, program
from mocap.cli.terminal import number, print_json, print_remarks, print_table, progress, ticking

__all__ = [
    "JsonOption",
    "launch",
    "number",
    "parse_length",
    "print_json",
    "print_remarks",
    "print_table",
    "program",
    "progress",
    "ticking",
]
