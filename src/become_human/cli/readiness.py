"""What a first start still lacks, and whether there is anyone to ask. It makes no request."""

import sys
from collections.abc import Iterator

from become_human.cli.start import bot_token
from become_human.core.errors import Refusal
from become_human.core.settings import Settings
from become_human.store.home import Home


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def missing(home: Home, settings: Settings) -> Iterator[str]:
    """Lazily, since asking about the model imports its libraries."""
    try:
        bot_token(settings.discord)
    except Refusal as refusal:
        yield str(refusal).replace("\n", " ")
    if lack := model_lacks(home, settings):
        yield lack


def model_lacks(home: Home, settings: Settings) -> str | None:
    from become_human.models.endpoint import Endpoint

    llm = settings.llm
    if llm.provider == "openai-compatible":
        try:
            Endpoint.of(llm)
        except Refusal as refusal:
            return str(refusal)
    elif not (is_logged_in(home, settings) or llm.fallbacks):
        return f"No model is connected. Run `become-human login --device`, or set llm in {home.config_path}."
    return None


def is_logged_in(home: Home, settings: Settings) -> bool:
    from become_human.models.codex.auth_file import AuthFile

    try:
        AuthFile(home.auth_path(settings)).read()
    except Refusal:
        return False
    return True


def cannot_ask(home: Home, settings: Settings) -> str:
    lacks = [f"- {each}" for each in missing(home, settings)]
    advice = "Run `become-human setup` on one, or mend this:" if lacks else "Nothing is missing."
    return "\n".join([f"The set-up asks questions, and there is no terminal. {advice}", *lacks])
