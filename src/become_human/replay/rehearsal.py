"""A real model's verdicts and drafts for a replay, from the live prompts.

Everything is kept in a scratch folder, which holds only the owner's persona and the chat so far. There are no
tools, so nothing can be posted, fetched or remembered.
"""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from become_human.agent.answers import Unreadable
from become_human.agent.briefing import Scene
from become_human.agent.decide import decide
from become_human.agent.fitting import Bookmark
from become_human.agent.reply import Reply
from become_human.agent.speech import Habits
from become_human.core.audience import Audiences
from become_human.core.events import Message, Posted
from become_human.core.guild import Guild, Me
from become_human.core.outcomes import Cause
from become_human.core.ports import Clock
from become_human.core.settings import Settings
from become_human.core.texts import language_of
from become_human.memory.files import HOUSE_RULES
from become_human.memory.notes import GROUP, SOUL, owners_words
from become_human.memory.pen import Pen
from become_human.memory.view import View
from become_human.models.asking import ModelFailure
from become_human.models.pool import Models
from become_human.replay.run import Mind
from become_human.store.home import Home
from become_human.store.records import Records
from become_human.store.workspace import Workspace
from become_human.tools.errand import Errand
from become_human.turns.signals import Answer, Judged, Look, Spoke


@dataclass(frozen=True, kw_only=True)
class _Scratch(Home):
    real: Home

    def auth_path(self, settings: Settings) -> Path:
        return self.real.auth_path(settings)  # Renewing a copy of a login would end the original.


class _OutOfReach:
    """Stands for the hands, chat and reminders that only tools use."""

    acted = False


@contextmanager
def rehearsal(
    home: Home, settings: Settings, me: Me, guild_id: str, persona: Workspace | None
) -> Iterator[Mind]:
    """Raises `Refusal` if no model can be reached. It runs its own event loop."""
    tools = settings.tools.model_copy(update={"read_attachment": False})
    settings = settings.model_copy(update={"tools": tools})
    with ExitStack() as stack:
        scratch = _Scratch(Path(stack.enter_context(tempfile.TemporaryDirectory())), real=home)
        records = Records(scratch.guild("replay"), guild_id)
        stack.callback(records.close)
        records.workspace.prepare()
        if persona:
            for page in (SOUL, GROUP, HOUSE_RULES):
                (records.workspace.root / page).write_text(owners_words(persona.read(page)), encoding="utf-8")
        runner, models = stack.enter_context(asyncio.Runner()), Models(settings, scratch, Clock())
        stack.callback(lambda: runner.run(models.aclose()))
        runner.run(models.check())
        # A log does not say who could read each channel, so none is known and each sees only itself.
        guild = Guild(id=guild_id, name="replay", me=me)
        yield _Rehearsal(runner, models, records, settings, Audiences(guild))


class _Rehearsal(Mind):
    def __init__(
        self,
        runner: asyncio.Runner,
        models: Models,
        records: Records,
        settings: Settings,
        audiences: Audiences,
    ) -> None:
        self._runner, self._models, self._records = runner, models, records
        self._settings, self._audiences, self._habits = settings, audiences, Habits()
        self._bookmarks: dict[tuple[str, type], Bookmark] = defaultdict(Bookmark)

    def hear(self, message: Message) -> None:
        self._records.archive.append(Posted(message))

    def judge(self, look: Look, channel_id: str, now: float) -> Judged:
        scene = self._scene(look, channel_id, now)
        try:
            return Judged(self._runner.run(decide(self._models, scene, look.occasion)))
        except (ModelFailure, Unreadable) as error:
            return Judged(None, str(error))

    def write(self, answer: Answer, channel_id: str, now: float) -> str | Spoke:
        scene, clock = self._scene(answer, channel_id, now), Clock()
        nothing: Any = _OutOfReach()
        errand = Errand(
            view=scene.view,
            pen=Pen(self._records, scene.view, [target.author.id for target in scene.targets], clock),
            hands=nothing,
            chat=nothing,
            models=self._models,
            reminders=nothing,
            clock=clock,
            language=language_of(self._settings.runtime.default_locale),
            targets=scene.targets,
        )
        reply = Reply(scene, errand, answer.occasion, (), self._habits, lambda _: None)
        try:
            return self._runner.run(reply.write()) or Spoke(())
        except (ModelFailure, Unreadable) as error:
            return Spoke((), Cause.ERROR, str(error))

    def _scene(self, asked: Look | Answer, channel_id: str, now: float) -> Scene:
        return Scene(
            view=View(self._records, lambda: self._audiences, self._settings, channel_id),
            targets=list(filter(None, map(self._records.archive.message, asked.message_ids))),
            bookmark=self._bookmarks[channel_id, type(asked)],
            now=now,
        )
