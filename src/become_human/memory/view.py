"""The one read path: a server's records as they may be seen from one channel."""

from become_human.core.events import Message
from become_human.core.guild import Guild
from become_human.core.prose import without_comments
from become_human.store.records import Records


class View:
    def __init__(self, records: Records, guild: Guild, channel_id: str) -> None:
        self._records = records
        self.guild, self.channel_id = guild, channel_id

    def recent(self, limit: int) -> list[Message]:
        return self._records.archive.recent(self.channel_id, limit)

    def soul(self) -> str:
        return self._page("SOUL.md")

    def group(self) -> str:
        return self._page("GROUP.md")

    def memory(self) -> str:
        return self._page("memory/MEMORY.md")

    def _page(self, path: str) -> str:
        lines = without_comments(self._records.workspace.read(path)).splitlines()
        return "\n".join(line for line in lines if line.strip())
