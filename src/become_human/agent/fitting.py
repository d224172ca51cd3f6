"""How much of everything goes into a prompt. The oldest goes first, and the message being answered never."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from become_human.core.events import Message
from become_human.core.prose import clipped
from become_human.core.settings.llm import Context
from become_human.models.asking import BYTES_PER_TOKEN

GROWTH = 1.5
_SHORTEST_TARGET = 400


@dataclass(frozen=True, slots=True)
class Size:
    """Owners set limits in characters and models have them in tokens, so both are counted."""

    chars: int = 0
    tokens: int = 0

    @classmethod
    def of(cls, text: str) -> "Size":
        return cls(len(text) + 1, len(text.encode(errors="replace")) // BYTES_PER_TOKEN + 1)

    @classmethod
    def chars_only(cls, chars: int) -> "Size":
        return cls(chars, sys.maxsize)

    def __sub__(self, other: "Size") -> "Size":
        return Size(self.chars - other.chars, self.tokens - other.tokens)

    def __mul__(self, share: float) -> "Size":
        return Size(int(self.chars * share), int(self.tokens * share))

    def holds(self, other: "Size") -> bool:
        return other.chars <= self.chars and other.tokens <= self.tokens


def answer_tokens(context: Context, window: int) -> int:
    # The defaults suit a large model, and would leave a small local one no room for the chat.
    return min(context.output_reserve_tokens, window // 4)


def prompt_tokens(context: Context, window: int) -> int:
    return window - answer_tokens(context, window) - min(context.safety_buffer_tokens, window // 8)


def as_many_as_fit(items: Iterable[str], space: Size) -> list[str]:
    """The leading items, so the caller puts the dearest first."""
    kept = []
    for item in items:
        if not space.holds(size := Size.of(item)):
            break
        kept.append(item)
        space -= size
    return kept


class Bookmark:
    """Where a channel's transcript starts. It moves seldom and far: each move costs the prefix cache."""

    def __init__(self) -> None:
        self._short_of: float | None = None  # The newest message that has been cut off.

    def since(self, recent: Sequence[Message], least: int) -> list[Message]:
        shown = [message for message in recent if self._short_of is None or message.at > self._short_of]
        if len(shown) <= least * GROWTH:
            return shown
        self.cut_after(shown[-least - 1])
        return shown[-least:]

    def cut_after(self, message: Message) -> None:
        self._short_of = message.at


def newest_that_fit(
    messages: Sequence[Message], entries: Sequence[str], target_ids: Collection[str], space: Size
) -> list[Message]:
    """The targets, shortened if even they are too much, and as many of the newest others as fit."""
    share = max(_SHORTEST_TARGET, min(space.chars, space.tokens) // max(1, len(target_ids)))
    kept: dict[int, Message] = {}
    for index, message in enumerate(messages):
        if message.id in target_ids:
            size = Size.of(entries[index])
            kept[index] = (
                message if space.holds(size) else replace(message, text=clipped(message.text, share))
            )
            space -= size
    others = [index for index in reversed(range(len(messages))) if index not in kept]
    fitting = as_many_as_fit((entries[index] for index in others), space)
    kept |= {index: messages[index] for index in others[: len(fitting)]}
    return [kept[index] for index in sorted(kept)]
