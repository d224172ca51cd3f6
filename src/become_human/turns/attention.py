"""How likely a line is meant for the bot: a free guess from 0 to 1, by a plain rule.

`Room` is all that the guess knows of the past. It is bounded, and updated one message at a time.
"""

import math
from dataclasses import dataclass, replace

from become_human.turns.lines import Line

AIMED = 0.7  # Taken as said to the bot, where the model does not say.
COMING_BACK = 0.5  # A follow-up, even though the bot has left.
WORTH_A_LOOK = 0.3  # Not pruned in a busy channel.

_BUSY_LINES, _BUSY_SECONDS = 10, 120
_FRESH_LINES = 3  # An answer has the floor until people have said this much.
_MEMORY_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Room:
    heard_at: tuple[float, ...] = ()  # People's latest messages.
    spoke_at: float = -math.inf
    partners: frozenset[str] = frozenset()  # Whom the bot last answered.
    topic: frozenset[str] = frozenset()  # The stems of that answer.
    lines_since: int = 0

    @property
    def stirred_at(self) -> float:
        return max((self.spoke_at, *self.heard_at))

    def is_busy(self, now: float) -> bool:
        return len(self.heard_at) == _BUSY_LINES and now - self.heard_at[0] <= _BUSY_SECONDS

    def after_hearing(self, at: float) -> "Room":
        return replace(self, heard_at=(*self.heard_at, at)[-_BUSY_LINES:], lines_since=self.lines_since + 1)

    def after_speaking(self, at: float, partners: frozenset[str], topic: frozenset[str]) -> "Room":
        return replace(self, spoke_at=at, partners=partners, topic=topic, lines_since=0)


def score(line: Line, room: Room, answering: frozenset[str], now: float) -> float:
    """`room` is as it was before the line, and `answering` holds whom the bot is about to answer."""
    if line.for_others:
        return 0
    if line.author_id in answering:
        return 0.9
    if now - room.spoke_at > _MEMORY_SECONDS:
        return 0.4 if line.names_me else 0.1
    partner, fresh = line.author_id in room.partners, room.lines_since < _FRESH_LINES
    echoes = len(line.stems & room.topic) >= 2
    if partner and fresh:
        return 0.8
    if line.names_me or (partner and echoes):
        return 0.6
    return 0.4 if partner or fresh or echoes else 0.1
