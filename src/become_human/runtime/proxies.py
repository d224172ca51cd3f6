"""Recognises a member behind a webhook. PluralKit deletes a message and posts its text again as a persona."""

from collections import deque
from dataclasses import replace

from become_human.core.events import Message

_WITHIN_SECONDS = 5


class Proxies:
    def __init__(self) -> None:
        self._lately: deque[Message] = deque(maxlen=50)

    def original_of(self, message: Message) -> Message | None:
        """Every message passes through here, so that a repost can be matched to it."""
        while self._lately and message.at - self._lately[0].at > _WITHIN_SECONDS:
            self._lately.popleft()
        if not message.author.is_bot:
            self._lately.append(message)
        elif message.by_webhook:
            return next((said for said in reversed(self._lately) if _repeats(message, said)), None)
        return None


def _repeats(repost: Message, said: Message) -> bool:
    if repost.channel_id != said.channel_id:
        return False
    if repost.text:
        return (repost.raw or repost.text) in (said.raw or said.text)
    names = [file.filename for file in repost.attachments]
    return bool(names) and names == [file.filename for file in said.attachments]


def as_member(repost: Message, original: Message) -> Message:
    """The member's id under the persona's name. A webhook cannot reply, so the reply target carries over."""
    author = replace(original.author, name=repost.author.name)
    return replace(repost, author=author, reply_to=original.reply_to)
