"""Puts a prompt together, from what changes least to what changes most, so that a prefix cache can work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserContent, UserPromptPart

from become_human.agent import background
from become_human.agent.fitting import GROWTH, Bookmark, Size, as_many_as_fit, newest_that_fit
from become_human.agent.speech import SILENCE
from become_human.agent.transcript import Transcript
from become_human.agent.wording import Tag, inert, joined, prompt, section
from become_human.core.events import Message
from become_human.core.prose import clipped, one_line
from become_human.memory.recall import Recalled
from become_human.memory.view import View
from become_human.tools.kit import Tool
from become_human.turns.signals import Occasion

_TASK_TOKENS = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """One moment in one channel, as the agent is allowed to see it."""

    view: View
    targets: Sequence[Message]
    bookmark: Bookmark
    now: float

    @property
    def zone(self) -> ZoneInfo:
        return self.view.settings.runtime.zone

    def shown(self) -> list[Message]:
        """The transcript's messages, before any are left out for want of space."""
        least = self.view.settings.conversation.max_recent_messages
        shown = self.bookmark.since(self.view.recent(int(least * GROWTH) + 1), least)
        shown_ids = {message.id for message in shown}
        return [*(target for target in self.targets if target.id not in shown_ids), *shown]


@dataclass(frozen=True, slots=True)
class Briefing:
    system: str
    user: str
    transcript: Transcript

    def request(self, *extras: UserContent) -> ModelRequest:
        # One message of each role: strict chat templates refuse anything else.
        content = [self.user, *extras] if extras else self.user
        return ModelRequest([SystemPromptPart(self.system), UserPromptPart(content)])


def brief_for_look(scene: Scene, occasion: Occasion, tokens: int) -> Briefing:
    """`tokens` is the most that the whole may take."""
    page = _Page(scene, prompt("decide"), tokens)
    system = joined(page.rules, page.persona())
    memory = page.memory()
    transcript = page.transcript()
    return Briefing(
        system, joined(memory, page.chat(transcript), page.task(f"look-{occasion}", transcript)), transcript
    )


def brief_for_reply(
    scene: Scene, occasion: Occasion, recalled: Recalled, tools: Sequence[Tool], tokens: int
) -> Briefing:
    """Each part takes at most a share of the space left, the dearest first. The chat gets the rest."""
    view = scene.view
    page = _Page(scene, joined(prompt("reply"), prompt("tools", silence=SILENCE) if tools else ""), tokens)
    persona, memory = page.persona(), page.memory()
    house_rules = page.take("house_rules", view.house_rules() if tools else (), 0.1)
    skills = page.take("skills", background.skills(view, loadable=bool(tools)), 0.2)
    profiles = page.take(
        "profiles", background.profiles(view, scene.shown(), scene.targets), 0.25, order=sorted
    )
    recall = page.take("recalled", background.recalled(view, recalled, scene.zone), 0.15)
    earlier = page.take("earlier", background.summaries(view), 0.25, order=reversed)
    transcript = page.transcript()
    task = page.task(f"task-{occasion}", transcript)
    return Briefing(
        joined(page.rules, house_rules, skills, persona),
        joined(memory, profiles, earlier, page.chat(transcript), recall, task),
        transcript,
    )


class _Page:
    """A prompt being written, and the space that is left on it."""

    def __init__(self, scene: Scene, rules: str, tokens: int) -> None:
        self._scene, self._view, self._context = scene, scene.view, scene.view.settings.context
        self.rules = joined(rules, prompt("reading"), self._whereabouts())
        tokens -= Size.of(self.rules).tokens + _TASK_TOKENS
        self._space = Size(self._context.max_context_message_chars, tokens)

    def take(
        self, tag: Tag, items: Iterable[str], share: float, order: Callable[[list[str]], Iterable[str]] = list
    ) -> str:
        text = section(tag, "\n".join(order(as_many_as_fit(items, self._space * share))))
        self._space -= Size.of(text)
        return text

    def persona(self) -> str:
        return joined(
            self.take("soul", self._view.soul(), 0.25), self.take("group", self._view.group(), 0.25)
        )

    def memory(self) -> str:
        budget = self._context.max_memory_chars
        return self.take("memory", as_many_as_fit(self._view.memory(), Size.chars_only(budget)), 0.4)

    def transcript(self) -> Transcript:
        scene, me_id = self._scene, self._view.guild.me.id
        space = Size(min(self._space.chars, self._context.max_transcript_chars), self._space.tokens)
        messages = scene.shown()
        whole = Transcript(messages, me_id, scene.zone)
        if space.holds(Size.of(whole.text)):
            return whole
        # Cut well below the limit, so that the next turns can grow from the same start.
        target_ids = {target.id for target in scene.targets}
        kept = newest_that_fit(messages, whole.entries, target_ids, space * (1 / GROWTH))
        kept_ids = {message.id for message in kept}
        if dropped := [message for message in messages if message.id not in kept_ids]:
            scene.bookmark.cut_after(dropped[-1])
        return Transcript(kept, me_id, scene.zone)

    def chat(self, transcript: Transcript) -> str:
        place = background.place(self._view, self._view.channel_id)
        channel = self._view.guild.channels.get(self._view.channel_id)
        heading = f"{place}: {clipped(one_line(channel.topic), 300)}" if channel and channel.topic else place
        return section("chat", f"-- {heading}\n{transcript.text}")

    def task(self, name: str, transcript: Transcript) -> str:
        handles = transcript.handles(target.id for target in self._scene.targets)
        clock = datetime.fromtimestamp(self._scene.now, self._scene.zone)
        return section(
            "task", f"It is {clock:%Y-%m-%d %a %H:%M}. {prompt(name, targets=handles, silence=SILENCE)}"
        )

    def _whereabouts(self) -> str:
        guild, runtime = self._view.guild, self._view.settings.runtime
        return inert(
            prompt(
                "whereabouts",
                names=" or ".join(map(one_line, dict.fromkeys((*runtime.names, *guild.me.names)))),
                server=one_line(guild.name),
                zone=runtime.timezone,
                locale=runtime.default_locale,
            )
        )
