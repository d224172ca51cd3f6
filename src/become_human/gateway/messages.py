"""Reads Discord's message payloads as core messages.

It works on the JSON itself: a `discord.Message` costs more to build than the rest of hearing a message.
"""

import re
from dataclasses import dataclass
from datetime import datetime

import discord

from become_human.core.events import Attachment, Author, Embed, Message, Poll, Quote, Reaction
from become_human.gateway.directory import Directory
from become_human.gateway.requests import Json

DEFAULT, REPLY = 0, 19
EPHEMERAL = 1 << 6
MARKUP = re.compile(r"<(?:(?P<sigil>@[!&]?|#)|a?(?P<emoji>:\w{1,32}:))(?P<id>[0-9]{1,20})>")


def is_conversation(data: Json) -> bool:
    """Not a system notice, a command's response, or an update that carries only a part of a message."""
    return data.get("type") in (DEFAULT, REPLY) and "author" in data and not data.get("flags", 0) & EPHEMERAL


def emoji_of(data: Json) -> str:
    return str(discord.PartialEmoji.from_dict(data))


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads the messages of one channel."""

    directory: Directory
    guild: discord.Guild
    parent_id: str | None

    def message(self, data: Json) -> Message:
        author, raw = self._author(data), data["content"]
        text, mentions = self._readable(data)
        forwarded = [each["message"] for each in data.get("message_snapshots", ())]
        parts = (data, *forwarded)
        edited = data.get("edited_timestamp")
        return Message(
            id=data["id"],
            guild_id=str(self.guild.id),
            channel_id=data["channel_id"],
            parent_id=self.parent_id,
            author=author,
            text=text,
            raw="" if raw == text else raw,
            at=datetime.fromisoformat(data["timestamp"]).timestamp(),
            edited_at=datetime.fromisoformat(edited).timestamp() if edited else None,
            reply_to=self._quote(data) if data["type"] == REPLY else None,
            mentions=mentions,
            pings_me="<@" in raw and self._pings_me(raw),
            attachments=tuple(_attachment(each) for part in parts for each in part.get("attachments", ())),
            embeds=tuple(_embed(each) for part in parts for each in part.get("embeds", ())),
            forwards=tuple(self._readable(each)[0] for each in forwarded),
            stickers=tuple(each["name"] for part in parts for each in part.get("sticker_items", ())),
            poll=_poll(data["poll"]) if data.get("poll") else None,
            reactions=tuple(Reaction(emoji_of(r["emoji"]), r["count"]) for r in data.get("reactions", ())),
            by_webhook=bool(data.get("webhook_id")),
        )

    def _author(self, data: Json) -> Author:
        user = data["author"]
        if data.get("webhook_id"):  # One id, and another name on each post.
            return Author(user["id"], user["username"], user["username"], is_bot=True)
        return self.directory.author(self.guild, user, data.get("member"))

    def _quote(self, data: Json) -> Quote | None:
        if target := data.get("referenced_message"):
            author = self._author(target)
            return Quote(target["id"], author.id, author.name, self._readable(target)[0])
        target_id = data.get("message_reference", {}).get("message_id")
        return Quote(target_id) if target_id else None

    def _pings_me(self, raw: str) -> bool:
        me, role = self.guild.me, self.guild.self_role
        return f"<@{me.id}>" in raw or f"<@!{me.id}>" in raw or (role is not None and role.mention in raw)

    def _readable(self, data: Json) -> tuple[str, tuple[Author, ...]]:
        """The text as a reader sees it, and whom it names. Discord's own list adds a reply's target."""
        listed = {
            user["id"]: self.directory.author(self.guild, user, user.get("member"))
            for user in data.get("mentions", ())
        }
        named: dict[str, Author] = {}

        def spell(match: re.Match[str]) -> str:
            sigil, key = match["sigil"], match["id"]
            if sigil is None:
                return match["emoji"]
            found: Author | discord.Role | discord.abc.GuildChannel | discord.Thread | None
            if sigil == "#":
                found = self.directory.place(int(key), self.guild)
            elif sigil == "@&":
                found = self.guild.get_role(int(key))
            elif found := listed.get(key) or self.directory.person(self.guild, key):
                named[key] = found
            return sigil[0] + (found.name.removeprefix("@") if found else "unknown")

        return MARKUP.sub(spell, data.get("content", "")), tuple(named.values())


def _attachment(data: Json) -> Attachment:
    # Discord strips `filename` down to ASCII, and keeps a Korean name, without its extension, as the title.
    name, title = data["filename"], data.get("title")
    if title:
        _, dot, extension = name.rpartition(".")
        name = title.removesuffix(dot + extension) + dot + extension if dot else title
    return Attachment(data["id"], name, data["url"], data.get("content_type") or "", data["size"])


def _embed(data: Json) -> Embed:
    lines = [data.get("description"), *(f"{f['name']}: {f['value']}" for f in data.get("fields", ()))]
    return Embed(data.get("title") or "", "\n".join(filter(None, lines)), data.get("url") or "")


def _poll(data: Json) -> Poll:
    answers = tuple(answer["poll_media"].get("text") or "" for answer in data["answers"])
    return Poll(data["question"].get("text") or "", answers)
