"""The answer: what the bot says once it has been called or has chosen to speak."""

from collections.abc import Callable

from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from become_human.agent.answers import Unreadable
from become_human.agent.briefing import Scene, brief
from become_human.agent.fitting import answer_tokens, prompt_tokens
from become_human.agent.speech import Habits, speakable
from become_human.agent.wording import prompt
from become_human.models.asking import Request, TooLong
from become_human.models.pool import Models
from become_human.turns.signals import Occasion

_TRIES = 2


async def reply(
    models: Models, habits: Habits, scene: Scene, occasion: Occasion, show: Callable[[str], None]
) -> str:
    """Text that is safe to post, or "" for chosen silence. Raises `ModelFailure` or `Unreadable`."""
    try:
        return await _write(models, habits, scene, occasion, show, share=1)
    except TooLong:
        return await _write(models, habits, scene, occasion, show, share=0.5)


async def _write(
    models: Models,
    habits: Habits,
    scene: Scene,
    occasion: Occasion,
    show: Callable[[str], None],
    share: float,
) -> str:
    context, window = scene.settings.context, models.context_window("reply")
    tokens = int(prompt_tokens(context, window) * share)
    briefing = brief(scene, rules=prompt("reply"), task=f"task-{occasion}", tokens=tokens)
    messages: list[ModelMessage] = [briefing.request()]
    called, speaker = occasion == "called", ""

    def on_text(model: str, raw: str) -> None:
        nonlocal speaker
        speaker = model
        if habits.may_stream(model):
            show(speakable(raw, final=False).text)

    for _ in range(_TRIES):
        request = Request(
            purpose="reply",
            guild_id=scene.view.guild.id,
            channel_id=scene.view.channel_id,
            messages=messages,
            max_tokens=answer_tokens(context, window),
            caller_id=scene.targets[-1].author.id if called else None,
        )
        response = await models.ask(request, on_text)
        speech = speakable(response.text or "", final=True)
        habits.saw(speaker, speech)
        # A model cannot veto a call, so its silence there is one more unusable answer.
        if (speech.text and not speech.tool_markup) or (speech.silent and not called):
            return speech.text
        messages += [response, ModelRequest([UserPromptPart(prompt("retry"))])]
    raise Unreadable("the model wrote nothing that could be posted")
