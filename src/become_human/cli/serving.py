"""Joins the bot to Discord and to its model. Whatever can be refused is checked before it identifies."""

import asyncio
import signal
import sys
from contextlib import AsyncExitStack, suppress

import structlog

from become_human.core.ports import Clock
from become_human.core.settings import Settings
from become_human.gateway.connection import connect
from become_human.models.pool import Models
from become_human.runtime.bot import Bot
from become_human.runtime.reloading import follow_settings
from become_human.runtime.services import Services
from become_human.store.config import secret
from become_human.store.home import Home
from become_human.store.locks import hold_shards

log = structlog.get_logger()


async def serve(home: Home, settings: Settings, health_port: int | None = None) -> None:
    serving = asyncio.create_task(_serve(home, settings, health_port))
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    with suppress(asyncio.CancelledError):  # By that signal or by Ctrl-C, which both mean a clean stop.
        await serving


async def _serve(home: Home, settings: Settings, health_port: int | None) -> None:
    token, clock = secret(settings.discord.token_env, "the Discord bot token"), Clock()
    async with AsyncExitStack() as stack:
        models = Models(settings, home, clock)
        stack.push_async_callback(models.aclose)
        connection = await stack.enter_async_context(connect(settings.discord, token))
        stack.enter_context(hold_shards(home, connection.shard_count, connection.shard_ids))
        await models.check()
        services = Services(home=home, settings=settings, chat=connection.chat, models=models, clock=clock)
        bot = await stack.enter_async_context(Bot(services).running())
        services.timers.start(follow_settings(bot))
        if (port := settings.health.port if health_port is None else health_port) is not None:
            from become_human.runtime.health import serve_health

            health = serve_health(bot, lambda: connection.is_live, settings.health.host, port)
            log.info("Serving /healthz and /metrics", port=await stack.enter_async_context(health))
        log.info("Starting", home=str(home.root), model=settings.llm.model)
        await connection.serve(bot)
