"""Puts a prompt together, from what changes least to what changes most, so that a prefix cache can work."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserContent, UserPromptPart

from become_human.agent.fitting import GROWTH, Bookmark, Size, as_many_as_fit, newest_that_fit
from become_human.agent.speech import SILENCE
from become_human.agent.transcript import Transcript
from become_human.agent.wording import Tag, joined, prompt, section
from become_human.core.events import Message
from become_human.core.prose import clipped, one_line
from become_human.core.settings import Settings
from become_human.memory.view import View

_TASK_TOKENS = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """One moment in one channel, as the agent is allowed to see it."""

    view: View
    settings: Settings
    targets: Sequence[Message]
    bookmark: Bookmark
    now: float


@dataclass(frozen=True, slots=True)
class Briefing:
    system: str
    user: str
    transcript: Transcript

    def request(self, *extras: UserContent) -> ModelRequest:
        # One message of each role: strict chat templates refuse anything else.
        content = [self.user, *extras] if extras else self.user
        return ModelRequest([SystemPromptPart(self.system), UserPromptPart(content)])


def brief(scene: Scene, *, rules: str, task: str, tokens: int) -> Briefing:
    """`task` names a prompt file, and `tokens` is the most that the whole may take."""
    view, context = scene.view, scene.settings.context
    space = Size(context.max_context_message_chars, tokens - Size.of(rules).tokens - _TASK_TOKENS)
    reading = joined(prompt("reading"), _whereabouts(scene))
    space -= Size(0, Size.of(reading).tokens)

    persona = joined(
        _leading("soul", view.soul().splitlines(), space * 0.25),
        _leading("group", view.group().splitlines(), space * 0.25),
    )
    space -= Size.of(persona)
    memory = _leading("memory", clipped(view.memory(), context.max_memory_chars).splitlines(), space * 0.5)
    space -= Size.of(memory)

    transcript = _transcript(scene, Size(min(space.chars, context.max_transcript_chars), space.tokens))
    handles = transcript.handles(target.id for target in scene.targets)
    clock = datetime.fromtimestamp(scene.now, ZoneInfo(scene.settings.runtime.timezone))
    ask = f"It is {clock:%Y-%m-%d %a %H:%M}. {prompt(task, targets=handles, silence=SILENCE)}"
    chat = section("chat", f"{_heading(view)}\n{transcript.text}")
    return Briefing(joined(rules, reading, persona), joined(memory, chat, section("task", ask)), transcript)


def _leading(tag: Tag, lines: Sequence[str], space: Size) -> str:
    return section(tag, "\n".join(as_many_as_fit(lines, space)))


def _whereabouts(scene: Scene) -> str:
    guild, runtime = scene.view.guild, scene.settings.runtime
    return prompt(
        "whereabouts",
        names=" or ".join(map(one_line, guild.me.names)),
        server=one_line(guild.name),
        zone=runtime.timezone,
        locale=runtime.default_locale,
    )


def _heading(view: View) -> str:
    channels = view.guild.channels
    if not (channel := channels.get(view.channel_id)):
        return "-- a thread"
    parent = channels.get(channel.parent_id or "")
    place = f"thread {channel.name}, in #{parent.name}" if parent else f"#{channel.name}"
    return one_line(f"-- {place}: {clipped(channel.topic, 300)}" if channel.topic else f"-- {place}")


def _transcript(scene: Scene, space: Size) -> Transcript:
    least = scene.settings.conversation.max_recent_messages
    me_id, zone = scene.view.guild.me.id, ZoneInfo(scene.settings.runtime.timezone)
    shown = scene.bookmark.since(scene.view.recent(int(least * GROWTH) + 1), least)
    shown_ids, target_ids = {message.id for message in shown}, {target.id for target in scene.targets}
    messages = [*(target for target in scene.targets if target.id not in shown_ids), *shown]
    whole = Transcript(messages, me_id, zone)
    if space.holds(Size.of(whole.text)):
        return whole
    # Cut well below the limit, so that the next turns can grow from the same start.
    kept = newest_that_fit(messages, whole.entries, target_ids, space * (1 / GROWTH))
    kept_ids = {message.id for message in kept}
    if dropped := [message for message in shown if message.id not in kept_ids]:
        scene.bookmark.cut_after(dropped[-1])
    return Transcript(kept, me_id, zone)
