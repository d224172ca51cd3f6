"""What all servers share. None of it holds anything that was said in one."""

import asyncio
from collections import Counter
from contextlib import suppress

from become_human.agent.speech import Habits
from become_human.core.outcomes import Cause
from become_human.core.ports import Chat, ChatError, Clock
from become_human.core.settings import Settings
from become_human.models.pool import Models
from become_human.runtime.load import Load
from become_human.runtime.tasks import Tasks
from become_human.store.disk import Disk
from become_human.store.home import Home
from become_human.tools.box import built_in
from become_human.tools.kit import Tool
from become_human.tools.mcp import McpServers


class Services:
    def __init__(self, *, home: Home, settings: Settings, chat: Chat, models: Models, clock: Clock) -> None:
        self.home, self.settings, self.chat, self.models, self.clock = home, settings, chat, models, clock
        self.habits, self.disk, self.load = Habits(), Disk(home.root), Load(clock)
        self.outcomes: Counter[Cause] = Counter()
        self.tasks = Tasks()  # Work under way.
        self.timers = Tasks()  # What waits for its time, and the syncing of files.
        self._mcp = McpServers(settings, clock)
        self._built_in: list[Tool] = []

    async def open(self) -> None:
        await self._equip(self.settings)
        self.timers.start(self._mcp.run())
        self._watching = self.timers.start(self.models.watch(self.chat.set_away))

    async def adopt(self, settings: Settings) -> None:
        lineup = self.models.lineup
        await self.models.adopt(settings)
        await self._equip(settings)
        self.settings = settings
        if self.models.lineup is not lineup:
            self._watching.cancel()
            self._watching = self.timers.start(self.models.watch(self.chat.set_away))
            with suppress(ChatError):
                await self.chat.set_away(self.models.lineup.paused)

    def tools(self, guild_id: str) -> list[Tool]:
        return [*self._built_in, *self._mcp.offered(guild_id)]

    async def _equip(self, settings: Settings) -> None:
        private = [self.home.root, self.home.root / ".env", self.home.config_path]
        self._built_in = await asyncio.to_thread(built_in, settings, private)
