"""What the bot does in a channel besides its answer. Its messages are logged here, not from echoes."""

import hashlib
from collections.abc import Sequence

from become_human.core.commands import Button
from become_human.core.errors import Declined
from become_human.core.events import Deleted, Edited, Message, Posted
from become_human.core.ports import Post, Upload
from become_human.core.splitting import split
from become_human.runtime.server import Server

MOST_POSTS = 6  # In one turn.


class Hands:
    def __init__(self, server: Server, channel_id: str, key: str) -> None:
        """`key` makes the nonces, so that the same errand, run again after a crash, posts nothing twice."""
        self._server, self._chat, self._channel_id, self._key = server, server.services.chat, channel_id, key
        self.posts: list[Message] = []
        self.acted = False

    async def post(
        self,
        text: str,
        files: Sequence[Upload] = (),
        buttons: Sequence[Button] = (),
        *,
        pings: Sequence[str] = (),
    ) -> Message:
        limits = self._server.services.settings.streaming
        *earlier, last = split(text, limits.soft_limit_chars, limits.hard_limit_chars) or [""]
        if len(self.posts) + len(earlier) >= MOST_POSTS:
            raise Declined(f"That would be over {MOST_POSTS} messages in one turn. Upload a file instead.")
        for part in earlier:
            await self._send(part, (), (), pings)
        return await self._send(last, files, buttons, pings)

    async def edit(self, message_id: str, text: str) -> None:
        self._own(message_id)
        self._server.keep(Edited(await self._chat.edit(self._channel_id, message_id, text)))
        self.acted = True

    async def delete(self, message_id: str) -> None:
        message = self._own(message_id)
        await self._chat.delete(self._channel_id, message_id)
        self._server.keep(Deleted.of(message, at=self._server.services.clock.now()))
        self.acted = True

    async def react(self, message_id: str, emoji: str, *, add: bool = True) -> None:
        await self._chat.react(self._channel_id, message_id, emoji, add=add)
        self.acted = True

    def _own(self, message_id: str) -> Message:
        # Only here: an edit elsewhere would carry this channel's text to other readers.
        message = self._server.records.archive.message(message_id)
        if message and (message.author.id, message.channel_id) == (
            self._server.guild.me.id,
            self._channel_id,
        ):
            return message
        raise Declined("That is not one of your own messages in this channel.")

    async def _send(
        self, text: str, files: Sequence[Upload], buttons: Sequence[Button], pings: Sequence[str]
    ) -> Message:
        identity = f"{self._channel_id}/{self._key}/hands/{len(self.posts)}/{text}"
        nonce = hashlib.blake2s(identity.encode(errors="replace"), digest_size=12).hexdigest()
        post = Post(text=text, nonce=nonce, files=tuple(files), buttons=tuple(buttons), pings=tuple(pings))
        self.posts.append(message := await self._chat.send(self._channel_id, post))
        self.acted = True
        self._server.keep(Posted(message))
        return message
