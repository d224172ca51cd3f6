"""Finding what was said before, on request and unasked. Only what the View may repeat is returned."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import structlog

from become_human.core.events import Message
from become_human.memory import absent
from become_human.memory.notes import SOUL, owners_words
from become_human.memory.question import Question, without_name
from become_human.memory.ranking import bears_on
from become_human.memory.search import DEEP, QUICK, Findings, find, messages_of
from become_human.store.postings import Sieve
from become_human.store.records import Records
from become_human.store.sqlite import in_time
from become_human.store.terms import searchable, terms_in
from become_human.turns.calls import names_in

if TYPE_CHECKING:
    from become_human.memory.view import View

_MOST_MESSAGES, _MOST_NOTES = 4, 3
_MOST_READ = 16  # Hits read from the log, in search of ones that differ.
_ALIKE = 0.7  # The share of their terms that two messages have in common when they say the same.

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Query:
    text: str  # If blank, the latest messages are wanted.
    limit: int = 10
    author_id: str | None = None
    after: float | None = None
    before: float | None = None
    asked_in: Sequence[Message] = ()  # Never among the hits. "Yesterday" is counted from the last of them.


@dataclass(frozen=True, slots=True)
class Recalled:
    messages: tuple[Message, ...] = ()  # The best first.
    notes: tuple[str, ...] = ()  # Each a line that says whom or what it is about, and its date.


async def search(records: Records, view: "View", query: Query) -> list[Message]:
    found = await find(
        records.archive,
        Question.of(query.text, _now(view, query.asked_in)) if query.text.strip() else None,
        DEEP,
        may_repeat=view.may_repeat,
        sieve=Sieve(query.author_id, query.after, query.before),
        without={message.id for message in query.asked_in},
    )
    return list(islice(messages_of(records.archive, found.hits), query.limit))


async def unasked(
    records: Records, view: "View", targets: Sequence[Message], shown: Sequence[Message]
) -> Recalled:
    text = "\n".join(target.text for target in reversed(targets))
    names = {*view.guild.me.names, *names_in(owners_words(records.workspace.read(SOUL)))}
    for name in sorted(names, key=len, reverse=True):
        text = without_name(text, name)
    question = Question.of(text, _now(view, targets))
    if not question.telling:
        return Recalled()
    deadline, known = time.monotonic() + QUICK.seconds, [*shown, *targets]
    try:
        without = {message.id for message in known}
        found = await find(records.archive, question, QUICK, may_repeat=view.may_repeat, without=without)
        facts = await _facts(records, question, found, known, targets, deadline)
        # Nothing is awaited from here on, so a deletion or a change of permissions meanwhile is honoured.
        hits = (hit for hit in found.hits if view.may_repeat(hit.row.channel_id))
        weights = found.weights(question)
        apt = islice((hit for hit in hits if bears_on(question, hit.terms, weights)), _MOST_READ)
        messages = _distinct(messages_of(records.archive, apt), [terms_in(text)])
        notes = (fact.line for fact in facts if fact.note is None or view.may_see(fact.note))
        return Recalled(tuple(islice(messages, _MOST_MESSAGES)), tuple(islice(notes, _MOST_NOTES)))
    except OSError as error:
        logger.warning("An answer goes without recall", cause=str(error))
        return Recalled()


async def _facts(
    records: Records,
    question: Question,
    found: Findings,
    known: Sequence[Message],
    targets: Sequence[Message],
    deadline: float,
) -> list[absent.Fact]:
    present = {message.author.id for message in known} | {m.id for each in targets for m in each.mentions}
    likely = [*sorted(found.named), *(hit.row.author_id for hit in found.hits[:_MOST_READ])]
    reading = partial(absent.facts, records.workspace, question, found.weights(question), likely, present)
    try:
        return await in_time(reading, deadline)
    except TimeoutError:
        return []


def _now(view: "View", asking: Sequence[Message]) -> datetime:
    zone = ZoneInfo(view.settings.runtime.timezone)
    return datetime.fromtimestamp(asking[-1].at, zone) if asking else datetime.now(zone)


def _distinct(messages: Iterable[Message], said: list[set[str]]) -> Iterator[Message]:
    for message in messages:
        terms = terms_in(searchable(message))
        if message.text and all(len(terms & other) < _ALIKE * len(terms | other) for other in said):
            said.append(terms)
            yield message
