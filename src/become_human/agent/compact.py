"""A summary: one window of one channel in, plain text out. The model is shown nothing else."""

from collections.abc import Sequence

from become_human.agent.answers import Unreadable
from become_human.agent.excerpt import Sheet
from become_human.agent.speech import speakable
from become_human.core.events import Message
from become_human.core.prose import clipped, one_line
from become_human.memory.screening import without_secrets
from become_human.memory.view import View
from become_human.models.pool import Models

_LONGEST_SUMMARY = 1500


async def summarise(
    models: Models, view: View, messages: Sequence[Message], setbacks: int
) -> tuple[str, Sequence[Message]]:
    """The summary, and the leading messages that it covers. Raises `ModelFailure` or `Unreadable`."""
    sheet = Sheet(models, view, "compact", setbacks)
    excerpt = sheet.excerpt(messages, sheet.space)
    answer = await sheet.ask(excerpt.text)
    if not (text := one_line(speakable(answer, final=True).text)):
        raise Unreadable("the model's answer held no summary")
    return clipped(without_secrets(text), _LONGEST_SUMMARY), excerpt.messages
