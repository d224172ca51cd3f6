"""`become-human run`."""

from typing import Annotated

from cyclopts import Parameter

from become_human.cli.options import HomeOption


def run(
    *,
    home: HomeOption = None,
    shard: Annotated[tuple[int, ...], Parameter(negative=())] = (),
    health_port: int | None = None,
) -> None:
    """Connect to Discord and take part in every allowed channel, until stopped. It never prompts.

    Args:
        shard: Serve this shard, whatever discord.shardIds says. It can be repeated.
        health_port: Serve /healthz and /metrics on this port, whatever health.port says.
    """
    import asyncio

    from become_human.cli.start import start

    opened, settings = start(home)  # Before the slow imports, so that a bad setting is refused at once.
    from become_human.cli.serving import serve

    asyncio.run(serve(opened, settings, shard, health_port))
