"""The doctor on each model: it is asked for what its purposes need, and for nothing else."""

from collections import defaultdict
from collections.abc import Set

from pydantic import BaseModel

from become_human.agent.answers import Unreadable, read_json
from become_human.cli.checks.report import Report
from become_human.core.errors import Refusal
from become_human.core.settings import Settings
from become_human.core.settings.llm import Llm, Model
from become_human.models.asking import ModelFailure
from become_human.models.trial import HOW_TO_RAISE, ROOMY_WINDOW, Trial, trial
from become_human.store.home import Home

PURPOSES = ("reply", "decide", "compact", "dream")


class Sum(BaseModel):
    sum: int


async def check_models(report: Report, home: Home, settings: Settings) -> None:
    for model, (key, purposes) in _duties(settings.llm).items():
        duty = "a fallback" if "fallbacks" in key else ", ".join(p for p in PURPOSES if p in purposes)
        name = f"{model.model} ({key}: {duty})"
        with report.checking(name):
            try:
                async with trial(model, settings, home) as tried:
                    answer = await tried.answer()
                    report.ok(f"{name} answers in {answer.seconds:.1f} s.")
                    if "reply" in purposes:
                        _check_streaming(report, model, answer.pieces)
                    await _check_abilities(report, tried, model, key, purposes)
            except (Refusal, ModelFailure) as failure:
                report.fault(f"{name} does not answer.", str(failure))


def _duties(llm: Llm) -> dict[Model, tuple[str, set[str]]]:
    """Each distinct model, with its first key in config.json and the purposes that it may serve."""
    entries, keys, purposes = llm.entries(), dict[Model, str](), defaultdict[Model, set[str]](set)
    for key, model in entries.items():
        keys.setdefault(model, key)
        if "fallbacks" in key:
            purposes[model].update(PURPOSES)
    for purpose in PURPOSES:
        purposes[entries.get(f"llm.purposes.{purpose}", entries["llm"])].add(purpose)
    return {model: (key, purposes[model]) for model, key in keys.items()}


def _check_streaming(report: Report, model: Model, pieces: int) -> None:
    if pieces > 1:
        report.ok(f"{model.model} streams.")
    else:
        report.warn(
            f"{model.model} sent its answer in one piece, so messages will not grow as they are written.",
            "If a proxy stands in front of it, switch off that proxy's buffering.",
        )


async def _check_abilities(report: Report, tried: Trial, model: Model, key: str, purposes: Set[str]) -> None:
    name = model.model
    if purposes & {"decide", "dream"}:
        try:
            task = 'What is 2 + 3? Answer only with JSON, in the shape {"sum": number}.'
            read_json(await tried.json(task, Sum.model_json_schema()), Sum)
            report.ok(f"{name} writes JSON.")
        except (Unreadable, ModelFailure) as failure:
            cause = (
                str(failure) if isinstance(failure, ModelFailure) else "Choose a stronger model for those."
            )
            report.fault(f"{name} wrote no usable JSON, which decide and dream need.", cause)
    if "reply" in purposes:
        fix = "Choose a model that can. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice."
        try:
            calls = await tried.calls_a_tool()
        except ModelFailure as failure:
            calls, fix = False, str(failure)
        if calls:
            report.ok(f"{name} calls tools.")
        else:
            report.warn(f"{name} called no tool, so the bot may not search, remember or set reminders.", fix)
    _check_window(report, model, key, await tried.window())


def _check_window(report: Report, model: Model, key: str, served: int | None) -> None:
    name, window = model.model, model.context_window
    if served and served < window:
        report.fault(
            f"{name} is served with {served:,} tokens of context, but {key}.contextWindow is {window:,}.",
            f"Set that to {served}, or raise it on the server ({HOW_TO_RAISE}).",
        )
    elif window < ROOMY_WINDOW:
        report.warn(
            f"{name} has {window:,} tokens of context, which leaves little room for the chat.",
            f"Raise {key}.contextWindow, and the server's own ({HOW_TO_RAISE}).",
        )
    elif served:
        report.ok(f"{name} has the {window:,} tokens of context that {key}.contextWindow says.")
    else:
        report.note(f"{name} does not tell its context size. {key}.contextWindow says {window:,} tokens.")
