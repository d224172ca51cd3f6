"""A family of tools."""

from become_human.core.settings import Settings
from become_human.tools.kit import Tool


def offered(settings: Settings) -> list[Tool]:
    return []
