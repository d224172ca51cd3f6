"""Spans for a turn and its parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class Traced:
    def result(self, value: object) -> None:
        """What came of it."""


@contextmanager
def span(
    name: str,
    *,
    kind: Literal["span", "tool", "generation"] = "span",
    given: object = None,
    guild_id: str = "",
    channel_id: str = "",
    member_id: str = "",
) -> Iterator[Traced]:
    yield Traced()
