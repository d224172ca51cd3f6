"""discord.py's client, set to keep no messages and no members, and to write no tracebacks of its own."""

import asyncio
import logging
import time

import aiohttp
import discord
import structlog

from become_human.core.ports import Listener
from become_human.gateway.interactions import answer

log = structlog.get_logger()

IDENTIFY_GAP = 5.0  # Seconds that Discord wants between two new sessions.
# Discord resets the token after 1,000 new sessions in a day. With one shard, this allows 864.
SPARE_SESSIONS, SPARE_SECONDS = 5, 600
STALL_SECONDS = 30.0
MOST_CONNECTIONS = 64  # The library sets no limit, so a flood of calls would use up the open files.


class Client(discord.AutoShardedClient):
    def __init__(self) -> None:
        _quieten_library()
        super().__init__(
            intents=discord.Intents(
                guilds=True,
                expressions=True,
                guild_messages=True,
                guild_reactions=True,
                guild_typing=True,
                message_content=True,
            ),
            max_messages=None,
            chunk_guilds_at_startup=False,
            member_cache_flags=discord.MemberCacheFlags.none(),
            allowed_mentions=discord.AllowedMentions.none(),
            max_ratelimit_timeout=30,
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=MOST_CONNECTIONS),
        )
        self.listener: Listener | None = None
        self.live_shards: set[int] = set()
        self._identified: list[float] = []  # When the latest sessions began.

    def ask_for_members(self) -> None:
        """Whether the portal allows this is known only after login, and `intents` is a copy."""
        self._connection._intents.members = True

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        # The library always sleeps for the whole gap, even when the last session began days ago.
        most, earlier = SPARE_SESSIONS + len(self.shard_ids or ()), self._identified
        pause = earlier[-1] + IDENTIFY_GAP - time.monotonic() if earlier else 0
        if len(earlier) == most and (rest := earlier[0] + SPARE_SECONDS - time.monotonic()) > pause:
            log.warning("Discord keeps ending the session, so the bot waits", seconds=round(pause := rest))
        await asyncio.sleep(pause)
        self._identified = [*self._identified, time.monotonic()][-most:]

    async def on_shard_connect(self, shard_id: int) -> None:
        self.live_shards.add(shard_id)
        log.info("Connected to Discord", shard=shard_id, name=str(self.user))

    async def on_shard_resumed(self, shard_id: int) -> None:
        self.live_shards.add(shard_id)
        # A change of presence made while the socket was down never arrived.
        await self.change_presence(status=self.status, shard_id=shard_id)

    async def on_shard_disconnect(self, shard_id: int) -> None:
        self.live_shards.discard(shard_id)

    async def unstick(self) -> None:
        """Discord can take a socket and answer its heartbeats, yet never confirm the session on it."""
        stalled: set[int] = set()
        while True:
            await asyncio.sleep(STALL_SECONDS)
            waiting = {key for key, shard in self.shards.items() if not shard.is_closed()} - self.live_shards
            for shard_id in stalled & waiting:
                log.warning("Discord has not confirmed the session, so the bot reconnects", shard=shard_id)
                await self.shards[shard_id]._parent.ws.close(code=4000)  # This code keeps it resumable.
            stalled = waiting - stalled

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if self.listener:
            await answer(interaction, self.listener)


class _OneLine(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        log.warning(record.getMessage().partition("\n")[0], **({"cause": repr(error)} if error else {}))


def _quieten_library() -> None:
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    library = logging.getLogger("discord")
    library.setLevel(logging.WARNING)  # Its debug lines hold whole payloads.
    library.handlers = [_OneLine()]
    library.propagate = False
