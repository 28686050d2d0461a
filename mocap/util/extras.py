"""Libraries that only some commands need."""

from importlib import import_module
from typing import Any

from mocap.errors import InputError


def need(module: str, extra: str) -> Any:
    """The module, or an error that names the extra which installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'this needs {module} ({error}). In mocap\'s clone, run: pip install ".[{extra}]"') from None
