"""The bot behind any front. A failure in one server or channel is logged there and stops no other."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import structlog

from become_human.core.commands import Click, Command, Invocation, Response
from become_human.core.events import Event, place_of
from become_human.runtime.catch_up import catch_up
from become_human.runtime.ears import Ears
from become_human.runtime.server import Server
from become_human.runtime.services import Services
from become_human.store.archive import Known

log = structlog.get_logger()

_SYNC_SECONDS = 1
_DOZE_SECONDS = 30 * 60
_CATCH_UPS_AT_ONCE = 4


class Bot:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._ears: dict[str, Ears] = {}
        self._awake: dict[str, Ears] = {}  # Those that hold anything in memory.
        self._gaps: dict[str, list[Known] | None] = {}  # Where each log stood, once that has been read.
        self._syncing: set[str] = set()
        self._catching_up = asyncio.Semaphore(_CATCH_UPS_AT_ONCE)

    @property
    def commands(self) -> Sequence[Command]:
        return ()

    async def command(self, invocation: Invocation) -> Response:
        raise NotImplementedError

    async def click(self, click: Click) -> Response:
        raise NotImplementedError

    @property
    def idle(self) -> bool:
        """No message waits for an outcome, and no work is under way."""
        rooms = (room for ears in self._awake.values() for room in ears.rooms.values())
        return not self.services.tasks and all(room.state.idle for room in rooms)

    def server(self, guild_id: str) -> Server:
        self._wake(ears := self._ears[guild_id])
        return ears.server

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Bot"]:
        self.services.timers.start(self._tend())
        try:
            yield self
        finally:
            while self.services.timers or self.services.tasks:  # Each kind can start the other.
                await asyncio.gather(self.services.timers.stop(), self.services.tasks.stop())
            for ears in self._awake.values():
                ears.server.records.close()

    def arrive(self, guild_id: str) -> None:
        if not self.services.settings.discord.allows_guild(guild_id):
            return
        if guild_id not in self._ears:
            self._ears[guild_id] = Ears(Server(self.services, guild_id))
        if guild_id not in self._gaps:
            self._gaps[guild_id] = None
            self.services.tasks.start(self._settle_in(self._ears[guild_id]))

    def leave(self, guild_id: str) -> None:
        """Its files stay, in case it is invited back."""
        self._ears.pop(guild_id, None)

    def hear(self, event: Event) -> None:
        place = place_of(event)
        ears = self._ears.get(place.guild_id)
        if not ears or not self.services.settings.discord.allows_channel(place.channel_id, place.parent_id):
            return
        try:
            self._wake(ears)
            ears.hear(event)
        except Exception:
            log.exception("could not take in an event", guild=place.guild_id, channel=place.channel_id)

    def _wake(self, ears: Ears) -> None:
        guild_id = ears.server.id
        self._awake[guild_id] = ears
        # Read on first use, not on arrival: thousands of servers arrive at once, and a call may be among them.
        if self._gaps.get(guild_id, ()) is None:
            self._gaps[guild_id] = ears.server.records.archive.channels()

    async def _settle_in(self, ears: Ears) -> None:
        async with self._catching_up:
            try:
                await asyncio.to_thread(ears.server.records.workspace.prepare)
                self._wake(ears)
            finally:
                known = self._gaps.pop(ears.server.id)
            await catch_up(ears, known or ())

    async def _tend(self) -> None:
        """Syncs what was written in groups, and lets go of what has gone quiet."""
        while True:
            await self.services.clock.sleep(_SYNC_SECONDS)
            for guild_id, ears in list(self._awake.items()):
                if guild_id in self._syncing:
                    continue
                if ears.server.records.dirty:
                    self._syncing.add(guild_id)
                    self.services.timers.start(self._sync(ears.server))
                else:
                    self._doze(ears)

    async def _sync(self, server: Server) -> None:
        try:
            await server.records.sync()
        finally:
            self._syncing.discard(server.id)

    def _doze(self, ears: Ears) -> None:
        # A room is the only one to know when it last looked, so it stays until that no longer matters.
        cooldown = self.services.settings.conversation.not_engaged.ambient_decision_cooldown_ms / 1000
        quiet_since = self.services.clock.now() - max(_DOZE_SECONDS, cooldown)
        for channel_id, room in list(ears.rooms.items()):
            if room.active_at < quiet_since and room.state.idle and room.state.wake_at is None:
                del ears.rooms[channel_id]
        if not ears.rooms:
            ears.server.records.close()
            del self._awake[ears.server.id]
