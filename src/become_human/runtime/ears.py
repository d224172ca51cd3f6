"""Takes in one server's events: each is stored first, then told to its channel's room."""

from collections.abc import Callable
from dataclasses import replace

from become_human.core.events import Deleted, Edited, Event, Message, Posted, Reacted, Typing
from become_human.core.reminders import Reminders
from become_human.runtime.proxies import Proxies, as_member
from become_human.runtime.room import Room
from become_human.runtime.server import Server
from become_human.runtime.voice import Voice
from become_human.turns.signals import Heard, Reworded, Typed, Withdrawn


class Ears:
    def __init__(self, server: Server, reminders: Reminders, on_leaving: Callable[[str], None]) -> None:
        self.server, self._reminders, self._on_leaving = server, reminders, on_leaving
        self.rooms: dict[str, Room] = {}
        self._archive = server.records.archive
        self._proxies = Proxies()

    def hear(self, event: Event) -> None:
        match event:
            case Posted(message):
                self._posted(message)
            case Edited(message):
                self._edited(message)
            case Deleted():
                if self.server.keep(event) and (room := self.rooms.get(event.channel_id)):
                    room.signal(Withdrawn(event.message_id))
            case Reacted():
                self.server.keep(event)
            case Typing():
                if event.member_id != self.server.guild.me.id and (room := self.rooms.get(event.channel_id)):
                    room.signal(Typed(event.member_id))

    def room(self, channel_id: str) -> Room:
        if channel_id not in self.rooms:
            voice = Voice(self.server, channel_id, self._reminders)
            self.rooms[channel_id] = Room(self.server, channel_id, voice, self._on_leaving)
        return self.rooms[channel_id]

    def keep(self, message: Message) -> bool:
        """Stores a message, and says whether it was new."""
        guild, room = self.server.guild, self.rooms.get(message.channel_id)
        if message.author.id == guild.me.id and room and room.is_answering:
            return False  # It may still be growing. The answer is logged once, when it is finished.
        if message.parent_id and (thread := guild.channels.get(message.channel_id)):
            self.server.records.state.places.remember(thread)
        return self.server.keep(Posted(message))

    def tell(self, message: Message, *, late: bool = False) -> None:
        self.room(message.channel_id).signal(Heard(message, late, self.server.bar(message)))

    def _posted(self, message: Message) -> None:
        room = self.room(message.channel_id)  # Before storing: a new room takes what is stored as its past.
        if original := self._proxies.original_of(message):
            message = as_member(message, original)
        if not self.keep(message) or message.author.id == self.server.guild.me.id:
            return
        if original:
            if room.has_answered(original.id):
                return
            room.signal(Withdrawn(original.id))
        self.tell(message)

    def _edited(self, message: Message) -> None:
        stored = self._archive.message(message.id)
        # Echoes of the bot's own edits lag behind, and would turn a finished answer back into a part of it.
        if not stored or message.author.id == self.server.guild.me.id:
            return
        if stored.by_webhook:
            message = replace(message, author=stored.author, reply_to=stored.reply_to)
        if self.server.keep(Edited(message)) and message.text != stored.text:
            self.room(message.channel_id).signal(Reworded(message, self.server.bar(message)))
