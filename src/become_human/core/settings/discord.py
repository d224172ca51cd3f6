"""Where the bot listens, and how its messages go out."""

from typing import Annotated

from pydantic import Field

from become_human.core.settings.base import Count, Id, Positive, Section

PartLength = Annotated[int, Field(ge=100, le=2000)]


class Discord(Section):
    token_env: str = "DISCORD_BOT_TOKEN"
    """The environment variable that holds the bot token."""
    allowed_guild_ids: tuple[Id, ...] = ()
    """The servers it works in. Empty means all."""
    allowed_channel_ids: tuple[Id, ...] = ()
    """The channels it reads, with their threads and forum posts. Empty means all."""
    admin_user_ids: tuple[Id, ...] = ()
    """Admins, besides members who have Manage Server."""
    enable_mentions: bool = True
    """A mention calls the bot."""
    enable_replies: bool = True
    """A reply to the bot calls it."""
    enable_reactions: bool = True
    """The bot may react with emoji."""
    enable_message_edit_streaming: bool = True
    """An answer grows by edits while it is written."""
    api_base_url: str = Field("https://discord.com/api/v10", alias="apiBaseURL")
    """Discord's REST address, for a proxy or a stand-in."""
    shard_count: Positive | None = None
    """How many shards there are in all. By default, as many as Discord recommends."""
    shard_ids: tuple[Count, ...] | None = None
    """The shards that this process serves. By default, all."""

    def allows_guild(self, guild_id: str) -> bool:
        return not self.allowed_guild_ids or guild_id in self.allowed_guild_ids

    def allows_channel(self, channel_id: str, parent_id: str | None = None) -> bool:
        allowed = self.allowed_channel_ids
        return not allowed or channel_id in allowed or parent_id in allowed


class Streaming(Section):
    enabled: bool = True
    """An answer grows by edits. `discord.enableMessageEditStreaming` must be on too."""
    initial_placeholder: str = ""
    """Accepted from older files, and never posted."""
    edit_interval_ms: Count = 1000
    """The shortest time between two edits of a growing answer."""
    soft_limit_chars: PartLength = 1800
    """An answer that must be split is cut at a natural break before this length."""
    hard_limit_chars: PartLength = 1950
    """No message is longer than this."""
