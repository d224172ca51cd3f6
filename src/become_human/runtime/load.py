"""Whether the process has too much to do. It then stores messages, answers calls, and little else."""

from collections.abc import Iterator
from contextlib import contextmanager

from become_human.core.ports import Clock

MOST_LOOKS = 64  # Under way or waiting for the model. A later one would be stale by its turn.
_RECOVERY_SECONDS = 0.5


class Load:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._behind_until = 0.0
        self._looks = 0

    @property
    def is_behind(self) -> bool:
        return self._clock.now() < self._behind_until

    @property
    def sheds_looks(self) -> bool:
        return self.is_behind or self._looks >= MOST_LOOKS

    def fall_behind(self) -> None:
        self._behind_until = self._clock.now() + _RECOVERY_SECONDS

    @contextmanager
    def looking(self) -> Iterator[None]:
        self._looks += 1
        try:
            yield
        finally:
            self._looks -= 1
