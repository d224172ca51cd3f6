"""Taking over a workspace from the TypeScript bot.

Each step can be repeated, and `memory/.upgraded` is written last, so a crash costs nothing. That file lies in
the workspace so that it travels with the lines that it speaks for.
"""

import asyncio
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import structlog
from pydantic import BaseModel, Field, ValidationError

from become_human.core.errors import Declined
from become_human.core.events import place_of
from become_human.core.prose import without_comments
from become_human.memory.learning import amendment, confirm, note_for
from become_human.memory.notebook import DREAM, Notebook
from become_human.memory.notes import GROUP, LEGACY, MEMORY, SOUL, Note, Stamp, entries, profile_path
from become_human.memory.screening import has_secret
from become_human.memory.view import View
from become_human.store.files import write_atomically
from become_human.store.history import history_of, lines_of
from become_human.store.lines import iso
from become_human.store.log import EVENTS, Log
from become_human.store.records import Records

log = structlog.get_logger()

_LOOKBACK_BYTES = 64 * 1024


class Handover(BaseModel):
    """The times up to which the old bot had done its work."""

    summarised: float = 0
    dreamt: float = 0


class _Waiting(BaseModel):
    target: str = MEMORY
    note: str
    evidence: list[str] = Field(alias="evidenceMessageIds")
    processed: None = Field(None, alias="processedAt")  # An entry that was processed does not parse.


def take_over(records: Records, notebook: Notebook) -> Handover | None:
    """None for a workspace that the old bot never had. It blocks, and its caller holds `Records.writing`."""
    folder = records.workspace.root / "memory"
    if (done := folder / ".upgraded").exists():
        with suppress(ValidationError):
            return Handover.model_validate_json(done.read_text("utf-8-sig"))
    elif not any((folder / name).exists() for name in (".cursor", ".dream_cursor")):
        return None
    elif _number(folder / ".dream_cursor") or lines_of(folder / "dream-runs.jsonl"):
        _stamp_pages(records, notebook)
    summarised, dreamt = _number(folder / ".cursor"), _number(folder / ".dream_cursor")
    old = (each for each in history_of(records.folder).all() if not each.window)
    undreamt = [each.from_event_cursor - 1 for each in old if each.cursor > dreamt]
    events = Log(records.folder / EVENTS)
    handover = Handover(
        summarised=_time_of(events, summarised), dreamt=_time_of(events, min([summarised, *undreamt]))
    )
    write_atomically(done, handover.model_dump_json())
    return handover


async def empty_inbox(
    records: Records, notebook: Notebook, view_of: Callable[[str], View], now: float
) -> None:
    """Turns waiting entries into notes. One whose evidence tells no channel stays where it is, unseen."""
    path, taken = records.workspace.root / "memory" / "inbox.jsonl", set()
    for line in await asyncio.to_thread(lines_of, path):
        with suppress(ValidationError, Declined):
            await _take(_Waiting.model_validate_json(line), records, notebook, view_of)
            taken.add(line)

    def marked(line: bytes) -> bytes:
        return json.dumps(json.loads(line) | {"processedAt": iso(now)}, ensure_ascii=False).encode()

    def rewrite() -> None:
        write_atomically(path, b"".join((marked(n) if n in taken else n) + b"\n" for n in lines_of(path)))

    if taken:
        async with records.writing:
            await asyncio.to_thread(rewrite)


async def _take(
    entry: _Waiting, records: Records, notebook: Notebook, view_of: Callable[[str], View]
) -> None:
    evidence = sorted(filter(None, map(records.archive.message, entry.evidence)), key=lambda each: each.at)
    views = (view_of(message.channel_id) for message in evidence)
    view = next((view for view in views if all(map(view.message, entry.evidence))), None)
    if view is None or has_secret(entry.note):
        raise Declined("There is no channel in which that may be repeated.")
    own = [message for message in evidence if profile_path(message.author.id) == entry.target]
    path, about = entry.target if own else MEMORY, re.findall(r"^users/(\d+)/", entry.target)
    note = note_for(view, path, entry.note, own or evidence, evidence, about)
    await notebook.apply(
        [amendment(view, path, [note])],
        by=DREAM,
        channel_id=view.channel_id,
        check=lambda: confirm(view, evidence),
    )


def _stamp_pages(records: Records, notebook: Notebook) -> None:
    for path in (path for path in notebook.pages() if path not in (SOUL, GROUP)):
        stamp = Stamp(LEGACY, about=tuple(re.findall(r"^users/(\w+)/", path)))
        try:
            if (page := records.shelves.read_text(path)) and (
                new := "\n".join(_stamped(page, stamp))
            ) != page:
                records.shelves.write(path, new)
        except Declined as error:
            log.warning("A file of the old bot's notes is left as it is", cause=str(error))
    log.warning(
        "The old bot's notes in MEMORY.md and USER.md are now stamped `legacy`, and stay visible in every "
        "channel. It mixed private channels into them, so read them through: see docs/upgrading.md",
        workspace=str(records.workspace.root),
    )


def _stamped(page: str, stamp: Stamp) -> Iterator[str]:
    """Every line that says something, except headings and comments."""
    for has_stamp, group in groupby(entries(page), lambda entry: bool(entry.note or entry.damaged)):
        raw = "\n".join(entry.raw for entry in group)
        if has_stamp or not any(map(_says_something, without_comments(raw).split("\n"))):
            yield raw
            continue
        # A comment gets lines of its own: beside a stamp, it would damage it.
        parts = re.split(r"\n?(<!--(?:(?!<!--).)*?-->)\n?", raw, flags=re.DOTALL)
        for part in filter(None, parts):
            is_comment = part.startswith("<!--") and part.endswith("-->")
            yield from [part] if is_comment else (_stamped_line(line, stamp) for line in part.split("\n"))


def _stamped_line(line: str, stamp: Stamp) -> str:
    return str(Note.of(line, stamp)) if _says_something(line) else line


def _says_something(line: str) -> bool:
    return bool(re.search(r"\w", line)) and not re.match(r"#+ ", line)


def _number(path: Path) -> int:
    with suppress(FileNotFoundError, ValueError):
        return int(path.read_text("utf-8-sig"))
    return 0


def _time_of(events: Log, cursor: int) -> float:
    """When the event with this cursor happened. Cursors rise, so a log of any length takes a few reads."""
    size = events.extent().size

    def is_past(offset: int) -> bool:
        return next((line.cursor > cursor for line in events.lines(offset, size) if line.event), True)

    end = bisect_left(range(size), True, key=is_past)
    lines = events.lines(max(0, end - _LOOKBACK_BYTES), end)
    return max((place_of(line.event).at for line in lines if line.event), default=0)
