"""BRIDGE"""

from typing import Any

from whygrad.tasks.registry import task_of


def kind_of(model: Any) -> str:  # BRIDGE
    return task_of(model).kind
