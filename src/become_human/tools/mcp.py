"""Tools that the owner's MCP servers offer."""

from become_human.core.ports import Clock
from become_human.core.settings import Settings
from become_human.tools.kit import Tool


class McpServers:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings = settings

    async def run(self) -> None:
        """Keeps the servers connected, until it is cancelled."""

    def offered(self, guild_id: str) -> list[Tool]:
        """The tools of those that are up just now. It never waits."""
        return []
