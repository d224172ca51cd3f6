"""The bot behind any front. A failure in one server or channel is logged there and stops no other."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import structlog

from become_human.core.commands import Click, Command, Invocation, Response
from become_human.core.events import Event, Posted, place_of
from become_human.runtime.commands import desk
from become_human.runtime.seat import Seat
from become_human.runtime.server import Server
from become_human.runtime.services import Services

log = structlog.get_logger()

_SYNC_SECONDS = 1
_CATCH_UPS_AT_ONCE = 4


class Bot:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._seats: dict[str, Seat] = {}
        self._awake: dict[str, Seat] = {}  # Those that hold anything in memory.
        self._syncing: set[str] = set()
        self._catching_up = asyncio.Semaphore(_CATCH_UPS_AT_ONCE)

    @property
    def idle(self) -> bool:
        """No message waits for an outcome, and no work is under way."""
        rooms = (room for seat in self._awake.values() for room in seat.ears.rooms.values())
        return not self.services.tasks and all(room.state.idle for room in rooms)

    @property
    def commands(self) -> Sequence[Command]:
        return desk.COMMANDS

    def seat(self, guild_id: str) -> Seat | None:
        if seat := self._seats.get(guild_id):
            self._awake[guild_id] = seat
        return seat

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Bot"]:
        services = self.services
        await services.open()
        services.timers.start(self._tend())
        try:
            yield self
        finally:
            while services.timers or services.tasks:  # Each kind can start the other.
                await asyncio.gather(services.timers.stop(), services.tasks.stop())
            for seat in self._seats.values():
                seat.server.close()

    def arrive(self, guild_id: str) -> None:
        if not self.services.settings.discord.allows_guild(guild_id):
            return
        if guild_id not in self._seats:
            self._seats[guild_id] = Seat(Server(self.services, guild_id, on_use=self.seat))
        if (seat := self._seats[guild_id]).arrive():
            self.services.tasks.start(self._settle_in(seat))

    def leave(self, guild_id: str) -> None:
        """Its files stay, in case it is invited back. So does its seat, which dozes off and holds nothing."""
        log.info("No longer in a server", guild=guild_id)

    def hear(self, event: Event) -> None:
        place = place_of(event)
        if not self.services.settings.discord.allows_channel(place.channel_id, place.parent_id):
            return
        if not (seat := self.seat(place.guild_id)):
            return
        try:
            if isinstance(event, Posted) and (name := desk.typed_command(event.message)):
                self.services.tasks.start(desk.answer_typed(seat, name, event.message))
            else:
                seat.hear(event)
        except Exception:
            log.exception("Could not take in an event", guild=place.guild_id, channel=place.channel_id)

    async def command(self, invocation: Invocation) -> Response:
        seat = self.seat(invocation.caller.guild_id)
        if seat is None:
            return Response(desk.NOT_HERE.say(invocation.caller.language))
        return await desk.command(seat, invocation)

    async def click(self, click: Click) -> Response:
        seat = self.seat(click.caller.guild_id)
        if seat is None:
            return Response(desk.NOT_HERE.say(click.caller.language))
        return await desk.click(seat, click)

    async def _settle_in(self, seat: Seat) -> None:
        async with self._catching_up:
            try:
                await seat.settle_in()
            finally:
                seat.server.wake()

    async def _tend(self) -> None:
        """Syncs what was written in groups, and lets go of what has gone quiet."""
        while True:
            await self.services.clock.sleep(_SYNC_SECONDS)
            for guild_id, seat in list(self._awake.items()):
                if guild_id not in self._syncing:
                    self._syncing.add(guild_id)
                    self.services.timers.start(self._tend_to(seat))

    async def _tend_to(self, seat: Seat) -> None:
        server = seat.server
        try:
            if server.records.dirty:
                await server.records.sync()
            elif seat.doze():
                del self._awake[server.id]
        finally:
            self._syncing.discard(server.id)
