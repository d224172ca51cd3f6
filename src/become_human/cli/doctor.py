"""`become-human doctor`."""

from become_human.cli.options import HomeOption


def doctor(*, home: HomeOption = None) -> None:
    """Check the settings, Discord, the models, the sandbox, skills and data, and say how to fix each fault.

    It changes nothing, and can run beside the bot.
    Each model gets up to three small requests.
    The exit status is 1 if there is a fault, and 0 if there are only warnings.
    """
    import asyncio
    import sys

    from become_human.cli.checks import examine

    if asyncio.run(examine(home)):
        sys.exit(1)
