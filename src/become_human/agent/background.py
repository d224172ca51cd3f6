"""What the bot knows beyond the transcript, as the items of a prompt's sections, the dearest first."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from become_human.agent.fitting import Size, as_many_as_fit
from become_human.agent.transcript import plain_name
from become_human.core.events import Message
from become_human.core.prose import clipped, one_line
from become_human.memory.absent import participants
from become_human.memory.recall import Recalled
from become_human.memory.view import View

_RECALLED_CHARS = 300
_MOST_EMOJI = 40


def place(view: View, channel_id: str) -> str:
    if not (channel := view.audiences.channel(channel_id)):
        return "a thread"
    parent = view.guild.channels.get(channel.parent_id or "")
    return one_line(f"thread {channel.name}, in #{parent.name}" if parent else f"#{channel.name}")


def skills(view: View, *, loadable: bool) -> Iterator[str]:
    found = view.files.skills()
    yield from (f"# {skill.name} (always in force)\n{skill.body}\n" for skill in found if skill.always)
    if loadable:
        yield from (f"- {skill.name}: {skill.description}" for skill in found if not skill.always)
    if view.guild.emoji:
        yield "This server's own emoji: " + " ".join(view.guild.emoji[:_MOST_EMOJI])


def profiles(view: View, shown: Sequence[Message], targets: Sequence[Message]) -> Iterator[str]:
    settings = view.settings
    budget = Size.chars_only(settings.context.max_user_profile_chars)
    for member in participants(shown, targets)[: settings.conversation.max_participants_for_profile_load]:
        if lines := as_many_as_fit(view.profile(member.id), budget):
            facts = (line for line in lines if not line.startswith("#"))
            yield "\n".join([f"# id {member.id}, {plain_name(member.name)}", *facts])


def summaries(view: View) -> list[str]:
    context = view.settings.context
    newest_first = reversed(view.summaries(context.max_archive_summaries_in_context))
    lines = (f"- {one_line(summary)}" for summary in newest_first)
    return as_many_as_fit(lines, Size.chars_only(context.max_archive_summary_chars))


def recalled(view: View, found: Recalled, zone: tzinfo) -> Iterator[str]:
    yield from (f"- {one_line(note)}" for note in found.notes)
    for message in found.messages:
        author = message.author
        speaker = "you" if author.id == view.guild.me.id else f"{plain_name(author.name)} (id {author.id})"
        when = datetime.fromtimestamp(message.at, zone)
        text = clipped(one_line(message.text), _RECALLED_CHARS)
        yield f"- {when:%Y-%m-%d %a}, {place(view, message.channel_id)}, {speaker}: {text}"
