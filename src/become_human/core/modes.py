"""How forward the bot is in one channel: the mode that an admin chose, and the mood that members made."""

from dataclasses import dataclass
from enum import StrEnum

HUSH_MINUTES, LONGEST_HUSH_MINUTES = 30, 24 * 60
RECOVERY_SECONDS = 86_400  # From no eagerness to all of it, if nobody answers it sooner.


class Mode(StrEnum):
    """The values are stored, so they never change."""

    OFF = "off"
    CALLED_ONLY = "called-only"
    QUIET = "quiet"
    NORMAL = "normal"
    CHATTY = "chatty"
    SHADOW = "shadow"


@dataclass(frozen=True, slots=True)
class Mood:
    """Two deadlines, so time passes for it while the bot is down, and it names no member."""

    hushed_until: float = 0
    wary_until: float = 0

    def eagerness(self, now: float) -> float:
        """From 0 to 1, where it starts."""
        return 1 - min(1, max(0, self.wary_until - now) / RECOVERY_SECONDS)

    def moved(self, change: float, now: float) -> "Mood":
        lacking = 1 - max(0, self.eagerness(now) + change)
        return Mood(self.hushed_until, now + lacking * RECOVERY_SECONDS if lacking > 0 else 0)
