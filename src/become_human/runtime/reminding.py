"""Delivers one server's reminders."""

from become_human.runtime.server import Server


class Reminding:
    """It is the `core.reminders.Reminders` that tools get."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def start(self) -> None:
        """On arrival. It is called again after a lost session."""
