"""The work of `become-human recall`. It changes no history and no index, so a running bot is undisturbed."""

import json
import math
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError

from become_human.cli.logs import start_logging
from become_human.cli.start import start
from become_human.core.errors import Refusal
from become_human.core.events import Message, Posted
from become_human.core.prose import clipped, one_line
from become_human.memory.question import Question
from become_human.memory.search import DEEP, find, messages_of
from become_human.replay.formats import read_log
from become_human.store.archive import Archive
from become_human.store.postings import Sieve
from become_human.store.terms import searchable

History = tuple[Archive, datetime]  # And the moment that "yesterday" is counted from.

# Nobody is kept waiting here, and a stopped bot may have left much of its log unindexed.
_DEPTH = replace(DEEP, unindexed=10_000, seconds=600)


class _Asked(BaseModel):
    id: str | int
    question: str


def read_questions(path: Path) -> Sequence[tuple[str | int, str]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    questions = []
    for number, line in enumerate(lines, 1):
        try:
            questions += [_Asked.model_validate_json(line)] if line.strip() else []
        except ValidationError:
            raise Refusal(
                f'{path}, line {number}, should be like {{"id": "q1", "question": "..."}}.'
            ) from None
    return [(each.id, each.question) for each in questions]


@asynccontextmanager
async def logged(path: Path) -> AsyncIterator[History]:
    start_logging()
    messages = read_log(path)
    with TemporaryDirectory() as folder, closing(Archive(Path(folder), "log")) as archive:
        for count, message in enumerate(messages, 1):
            archive.append(Posted(message))
            if count % 5000 == 0:
                await _index(archive)
        await _index(archive)
        yield archive, datetime.fromtimestamp(max((message.at for message in messages), default=0), UTC)


@asynccontextmanager
async def stored(home_option: Path | None, guild_id: str | None) -> AsyncIterator[History]:
    home, settings = start(home_option)
    known = sorted(log.parents[2].name for log in home.root.glob("guilds/*/workspace/memory/events.jsonl"))
    if not known:
        raise Refusal(f"{home.root} holds no server's history yet. To search a file, use --log.")
    if (guild_id := guild_id or (known[0] if len(known) == 1 else "")) not in known:
        raise Refusal(f"Choose a server with --guild. There is history for: {clipped(', '.join(known), 400)}")
    now = datetime.now(ZoneInfo(settings.runtime.timezone))
    with closing(Archive(home.guild(guild_id), guild_id)) as archive:
        if await archive.consult(lambda index: index.count, Sieve(), math.inf):
            yield archive, now
            return
    print("The server's index is not ready, so a temporary one is being built.", file=sys.stderr)
    with (
        TemporaryDirectory() as folder,
        closing(Archive(home.guild(guild_id), guild_id, index_folder=Path(folder))) as archive,
    ):
        await _index(archive)
        yield archive, now


async def answer(
    history: AbstractAsyncContextManager[History],
    questions: Sequence[tuple[str | int, str]],
    limit: int,
    *,
    as_json: bool,
) -> None:
    depth = replace(_DEPTH, candidates=max(limit, _DEPTH.candidates))
    try:
        async with history as (archive, now):
            for key, text in questions:
                found = await find(archive, Question.of(text, now), depth)
                if not found.is_from_index and archive.channels():
                    raise Refusal("The server's index.sqlite3 is damaged. Remove it, and try again.")
                hits = list(islice(messages_of(archive, found.hits), limit))
                if as_json:
                    print(json.dumps({"id": key, "hits": [message.id for message in hits]}))
                    continue
                if len(questions) > 1:
                    print(_printable(f"# {text}"))
                print("\n".join(_readable(message, now) for message in hits) or "Nothing found.")
    except OSError as error:
        raise Refusal(f"The search could not be finished: {error}") from None


async def _index(archive: Archive) -> None:
    await archive.sync()
    while archive.dirty:
        await archive.sync()


def _readable(message: Message, now: datetime) -> str:
    when = datetime.fromtimestamp(message.at, now.tzinfo)
    said = f"{message.author.name}: {clipped(searchable(message), 300)}"
    return _printable(f"{when:%Y-%m-%d %H:%M} [{message.channel_id}/{message.id}] {said}")


def _printable(text: str) -> str:
    """One line, without the control characters that would let a message steer the terminal."""
    return "".join(filter(str.isprintable, one_line(text)))
