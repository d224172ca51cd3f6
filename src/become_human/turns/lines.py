"""What the machine keeps of a message while its outcome is open. It is read once, when it is heard."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from become_human.core.events import Message
from become_human.core.guild import Me
from become_human.turns.words import fold, own_words, stems

_BROADCAST = re.compile(r"(?<!\w)@(?:everyone|here)\b")


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    id: str
    author_id: str
    at: float
    words: str
    stems: frozenset[str]
    to: frozenset[str]  # The other members whom it mentions or replies to.
    for_others: bool
    names_me: bool
    attention: float = 0
    is_call: bool = False
    retried: bool = False  # The model has already said "wait" to it.


Lines = tuple[Line, ...]


def read(message: Message, me: Me) -> Line:
    words = own_words(message.text)
    to = {member.id for member in message.mentions}
    if message.reply_to:
        to.add(message.reply_to.author_id)
    to -= {me.id, message.author.id, ""}
    return Line(
        id=message.id,
        author_id=message.author.id,
        at=message.at,
        words=words,
        stems=stems(words),
        to=frozenset(to),
        for_others=bool(to or _BROADCAST.search(words)),
        names_me=any(fold(name) in words for name in me.names if name),
    )


def ids(lines: Iterable[Line]) -> tuple[str, ...]:
    return tuple(line.id for line in lines)


def authors(lines: Iterable[Line]) -> frozenset[str]:
    return frozenset(line.author_id for line in lines)


def without(lines: Lines, gone: Iterable[str]) -> Lines:
    gone = set(gone)
    return tuple(line for line in lines if line.id not in gone)
