"""The one write path to memory, persona and skills. Every change is journalled.

A change is applied to the file as it is at that moment, never to an earlier reading of it, so what the owner
saves meanwhile is kept. The owner's own lines are never touched by a change to notes.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from become_human.core.errors import Declined
from become_human.core.ports import Clock
from become_human.memory.notes import (
    GROUP,
    MEMORY,
    SOUL,
    Note,
    entries,
    notes_in,
    profile_path,
    with_notes,
)
from become_human.store.journal import Change
from become_human.store.records import Records

DREAM = "dream"  # In place of a member's id, as whoever made a change.


class Stale(Declined):
    """The file is no longer what the change was made for."""


@dataclass(frozen=True, slots=True)
class Amendment:
    path: str
    add: Sequence[Note] = ()
    retire: Collection[Note] = ()
    budget: int | None = None  # Characters of the file, or of a persona file's notes. The oldest make room.


class Notebook:
    def __init__(self, records: Records, clock: Clock) -> None:
        self._records, self._clock = records, clock

    def pages(self) -> list[str]:
        """The paths of the files that can hold notes."""
        members = (each for each in self._records.shelves.folders("users") if each.isalnum())
        return [MEMORY, SOUL, GROUP, *map(profile_path, members)]

    def notes(self, path: str) -> list[Note]:
        """Whatever their source. What a model is shown comes from a View."""
        return notes_in(self._records.workspace.read(path))

    def disown(self, notes: Iterable[Note]) -> None:
        """A person had these dropped. Dream may not have read their evidence yet, and would relearn them."""
        for message_id in {each for note in notes for each in note.stamp.said}:
            self._records.state.marks.set(f"disowned:{message_id}", "yes")

    async def apply(
        self,
        amendments: Sequence[Amendment],
        *,
        by: str,
        channel_id: str = "",
        check: Callable[[], Awaitable[None]] | None = None,
    ) -> list[Change]:
        """`check` runs first and may raise `Stale`. No erasure can come between it and the writing.

        Raises `Declined` for a file that cannot be read back whole.
        """
        async with self._records.writing:
            if check:
                await check()
            changes = [await asyncio.to_thread(self._amend, each, by, channel_id) for each in amendments]
        return [change for change in changes if change]

    async def replace(
        self, path: str, revision: Callable[[str | None], str | None], *, by: str, channel_id: str = ""
    ) -> Change | None:
        """`revision` gets the file's text, or None if there is no file, and may raise `Stale`."""
        async with self._records.writing:
            return await asyncio.to_thread(self._replace, path, revision, by, channel_id)

    async def undo(self, key: int, *, by: str) -> Change:
        """Raises `Stale` if it is gone, undone already, or the file has changed since."""
        async with self._records.writing:  # From the reading on, or it could bring back what is being erased.
            return await asyncio.to_thread(self._undo, key, by)

    def _undo(self, key: int, by: str) -> Change:
        change = self._records.journal.get(key)
        if change is None or change.undone:
            raise Stale("That change is no longer there to undo.")

        def restore(text: str | None) -> str | None:
            if text != change.after:
                raise Stale(f"{change.path} has changed since.")
            return change.before

        if change.whole:
            self._replace(change.path, restore, by, change.channel_id)
        else:
            went, came = notes_in(change.before or ""), notes_in(change.after or "")
            self._amend(Amendment(change.path, add=went, retire=came), by, change.channel_id)
        self._records.journal.revise(lambda each: replace(each, undone=True) if each.id == key else each)
        return change

    def _amend(self, amendment: Amendment, by: str, channel_id: str) -> Change | None:
        path = amendment.path
        page = self._records.shelves.read_text(path) or ""
        held = notes_in(page)
        went = [note for note in held if note in amendment.retire]
        came = [note for note in dict.fromkeys(amendment.add) if note.text and note not in held]
        if by == DREAM:
            came = [note for note in came if not self._is_disowned(note)]
        else:
            self.disown(went)
        if came and amendment.budget is not None:
            notes = [*sorted((n for n in held if n not in went), key=lambda note: note.stamp.day), *came]
            fitting = _newest_that_fit(notes, amendment.budget - _owners_share(path, page))
            came = [note for note in came if note in fitting]
            went = [note for note in held if note not in fitting] if came else went
        if not (went or came):
            return None
        kept = "\n".join(entry.raw for entry in entries(page) if entry.note not in went)
        self._records.shelves.write(path, with_notes(path, kept, came))
        before, after = ("\n".join(map(str, notes)) for notes in (went, came))
        return self._journal(path, before, after, by, channel_id, whole=False)

    def _is_disowned(self, note: Note) -> bool:
        return any(self._records.state.marks.get(f"disowned:{each}") for each in note.stamp.said)

    def _replace(
        self, path: str, revision: Callable[[str | None], str | None], by: str, channel_id: str
    ) -> Change | None:
        before = self._records.shelves.read_text(path)
        if (after := revision(before)) == before:
            return None
        self._records.shelves.write(path, after)
        return self._journal(path, before, after, by, channel_id, whole=True)

    def _journal(
        self, path: str, before: str | None, after: str | None, by: str, channel_id: str, *, whole: bool
    ) -> Change:
        now = self._clock.now()
        change = Change(
            at=now, path=path, whole=whole, before=before, after=after, by=by, channel_id=channel_id
        )
        return self._records.journal.add(change)


def _owners_share(path: str, page: str) -> int:
    if path in (SOUL, GROUP):
        return 0
    return 1 + sum(len(entry.raw) + 1 for entry in entries(page) if not entry.note)


def _newest_that_fit(notes: Sequence[Note], room: int) -> set[Note]:
    """By age alone, so that what a private channel pushes out tells nothing of what was said there."""
    totals = accumulate(len(str(note)) + 1 for note in reversed(notes))
    return {note for note, total in zip(reversed(notes), totals, strict=True) if total <= room}
