"""A family of tools."""

from pydantic_ai.messages import UserContent

from become_human.core.settings import Settings
from become_human.tools.errand import Errand
from become_human.tools.kit import Tool


def offered(settings: Settings) -> list[Tool]:
    return []


async def pictures_in(errand: Errand) -> list[UserContent]:
    """The pictures in the messages being answered, each behind a line that says which it is. Never raises."""
    return []
