"""What a reminder is."""

from typing import Protocol


class Reminders(Protocol):
    """One server's reminders, as tools see them."""
