"""A package's public names, imported on first use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from mocap.extras import need


def lazily(
    namespace: dict[str, Any], homes: Mapping[str, str], extra: str | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package, given its globals and the module in it that has each name.

    `extra` is the one that some of those modules need.
    """
    package = namespace["__name__"]

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = f"{package}.{homes[name]}"
        namespace[name] = getattr(need(module, extra) if extra else import_module(module), name)
        return namespace[name]

    return attribute, lambda: sorted({*namespace, *homes})
