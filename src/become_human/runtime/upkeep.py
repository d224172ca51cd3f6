"""Compaction and Dream, in the background."""

from become_human.runtime.server import Server


class Upkeep:
    def __init__(self, server: Server) -> None:
        self._server = server

    @property
    def busy(self) -> bool:
        """Whether a run is under way, so that the server's records must stay open."""
        return False

    async def prepare(self) -> None:
        """On arrival, before anything that was missed is answered."""

    def start(self) -> None:
        """On arrival, after catching up. It is called again after a lost session."""

    def heard(self, channel_id: str) -> None:
        """A message was posted. This is on the hot path."""

    def conversation_ended(self, channel_id: str) -> None:
        """The bot is no longer engaged there."""
