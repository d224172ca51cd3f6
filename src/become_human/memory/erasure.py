"""The one path by which text is erased: for a deletion, an edit, a forgotten member, and old age.

What was derived from a message goes before the message's own lines, which are the record of what is left to
do. Each step can be repeated, so any crash is mended by sweeping again.
"""

import asyncio
import shutil
from collections.abc import Callable
from functools import partial

from become_human.memory import derived
from become_human.memory.notebook import Notebook
from become_human.memory.notes import Note
from become_human.memory.traces import Traces, TracesOfMember
from become_human.store.aliases import names_of_member
from become_human.store.broom import Batch, Broom
from become_human.store.files import remove_stale_drafts
from become_human.store.records import Records
from become_human.store.reminders import Agenda

_UNSCRUBBED = "unscrubbed"  # A mark: the databases' files may hold text that their tables no longer do.


class Eraser:
    def __init__(self, records: Records, notebook: Notebook) -> None:
        self._records, self._notebook = records, notebook
        self._consent, self._marks = records.state.consent, records.state.marks

    @property
    def has_work(self) -> bool:
        archive = self._records.archive
        return self._consent.is_forgetting or archive.needs_sweep or bool(self._marks.get(_UNSCRUBBED))

    def forget(self, member_id: str, now: float) -> None:
        """Views honour it at once, and the next sweep carries it out."""
        # Discord's clock may be ahead of this machine's.
        self._consent.forget(member_id, max([now, *(k.last_at for k in self._records.archive.channels())]))

    async def forget_note(self, note: Note) -> None:
        """Unlike retiring a note, this leaves nothing to undo."""
        async with self._records.writing:
            self._notebook.disown([note])
            await asyncio.to_thread(derived.drop_notes, self._records, self._notebook, note.__eq__)
            await asyncio.to_thread(self._records.state.database.scrub)

    async def sweep(self, now: float, *, expire_before: float | None = None) -> None:
        """Raises `OSError`, and above all `Unindexed`, if some of it has to wait."""
        for wish in list(self._consent.wishes.values()):
            if wish.forgetting:
                await self._records.archive.sync()  # Or their name, which waits to be written, would return.
                async with self._records.writing:
                    await asyncio.to_thread(self._drop_member, wish.member_id, now)
                await self._batches(
                    partial(Broom.said_by, member_id=wish.member_id, until=wish.forgetting), now
                )
                self._consent.forgotten(wish)
        await self._batches(Broom.withdrawn, now)
        if expire_before:
            await self._batches(partial(Broom.older_than, cutoff=expire_before), None)
        if self._marks.get(_UNSCRUBBED):
            await self._records.archive.sweep(self._scrub)

    async def _batches(self, choose: Callable[[Broom], Batch], now: float | None) -> None:
        """Without `now`, what was derived stays. The locks are let go between batches."""

        def sweep_one(broom: Broom) -> bool:
            batch = choose(broom)
            if batch.patches:
                self._marks.set(_UNSCRUBBED, "yes")
            if batch.erased and now is not None:
                traces = Traces(batch.erased, self._records.inherited_until, broom.stands)
                derived.drop(self._records, self._notebook, traces, now)
                deleted = (each.message_id for each in batch.erased if each.deleted_at is not None)
                Agenda(self._records.state.database).drop_asked_in(deleted)
            if has_more := bool(batch.message_ids or batch.patches):
                broom.sweep(batch)
            return has_more

        while True:
            async with self._records.writing:
                if not await self._records.archive.sweep(sweep_one):
                    return

    def _drop_member(self, member_id: str, now: float) -> None:
        records, folder = self._records, self._records.workspace.root / "users" / member_id
        self._marks.set(_UNSCRUBBED, "yes")
        derived.drop(records, self._notebook, TracesOfMember(member_id, names_of_member(folder)), now)
        derived.drop_work_of(records, member_id)
        if folder.exists():  # Last, as it holds the names that the rest is found by.
            shutil.rmtree(folder)

    def _scrub(self, broom: Broom) -> None:
        remove_stale_drafts(self._records.workspace.root)
        broom.scrub()
        self._records.state.database.scrub()
        self._marks.set(_UNSCRUBBED, "")
