"""One server's records and standing, shared by its rooms."""

from dataclasses import replace
from functools import lru_cache

from become_human.core.allowance import Allowance
from become_human.core.guild import Guild, Me
from become_human.core.outcomes import Cause, Outcome
from become_human.core.ports import Gone
from become_human.core.texts import Language, language_of
from become_human.memory.view import View
from become_human.runtime.services import Services
from become_human.store.records import Records
from become_human.turns.calls import names_in
from become_human.turns.state import Rules

_names_in = lru_cache(maxsize=256)(names_in)


class Server:
    def __init__(self, services: Services, guild_id: str) -> None:
        self.services, self.id = services, guild_id
        self.records = Records(services.home.guild(guild_id), guild_id)
        self.answers = Allowance(most=40, seconds=600)

    @property
    def is_present(self) -> bool:
        return self.services.chat.guild(self.id) is not None

    @property
    def guild(self) -> Guild:
        if guild := self.services.chat.guild(self.id):
            return guild
        raise Gone("the bot is no longer in that server")

    @property
    def me(self) -> Me:
        me = self.guild.me
        names = dict.fromkeys((*me.names, *_names_in(self.records.workspace.read("SOUL.md"))))
        return replace(me, names=tuple(names))

    @property
    def rules(self) -> Rules:
        settings = self.services.settings
        return Rules(settings.conversation, settings.discord, self.me)

    @property
    def language(self) -> Language:
        return language_of(self.guild.locale or self.services.settings.runtime.default_locale)

    def view(self, channel_id: str) -> View:
        return View(self.records, self.guild, channel_id)

    def bar(self, channel_id: str, member_id: str) -> Cause | None:
        """What, outside the channel's own gates, forbids spending anything on this member's message."""
        if self.services.chat.missing_permission(channel_id):
            return Cause.NO_PERMISSION
        if self.answers.is_spent(member_id, self.services.clock.now()):
            return Cause.MEMBER_LIMIT
        return None

    def record(self, channel_id: str, outcome: Outcome) -> None:
        self.records.state.outcomes.record(channel_id, outcome, self.services.clock.now())
