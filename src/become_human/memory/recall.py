"""Finding what was said before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from become_human.core.events import Message
from become_human.store.records import Records

if TYPE_CHECKING:
    from become_human.memory.view import View


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    limit: int = 10
    author_id: str | None = None
    after: float | None = None
    before: float | None = None


@dataclass(frozen=True, slots=True)
class Recalled:
    messages: tuple[Message, ...] = ()  # The best first.
    notes: tuple[str, ...] = ()  # Each a line that says whom or what it is about, and its date.


async def search(records: Records, view: "View", query: Query) -> list[Message]:
    return []


async def unasked(
    records: Records, view: "View", targets: Sequence[Message], shown: Sequence[Message]
) -> Recalled:
    return Recalled()
