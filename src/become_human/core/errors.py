"""The one error that is meant for the owner's eyes."""


class Refusal(Exception):
    """A command cannot go on. Its text is a line or two that name the cause and the fix."""
