"""The doctor on Discord: the token, the intents, and the permissions in each allowed channel."""

from collections import defaultdict
from collections.abc import Sequence

from become_human.cli.checks.report import Report, counted
from become_human.cli.start import bot_token
from become_human.core.prose import clipped
from become_human.core.settings.discord import Discord
from become_human.gateway.visit import Access, Application, Visit, visit

GRANT = "Allow that for the bot's role, under Edit Channel > Permissions or Server Settings > Roles."
IN_THREADS = "Send Messages in Threads"


async def check_discord(report: Report, settings: Discord) -> None:
    async with visit(settings, bot_token(settings)) as discord:
        _check_application(report, discord.application)
        invite = f"Invite it: {discord.application.invite}"
        servers = await discord.servers()
        for guild_id in settings.allowed_guild_ids:
            if guild_id not in servers:
                report.fault(f"The bot is not in {guild_id}, which discord.allowedGuildIds lists.", invite)
        if not servers and not settings.allowed_guild_ids:
            report.fault("The bot is in no server.", invite)
        seen: dict[str, Access] = {}
        unread = set(filter(settings.allows_guild, servers))
        for guild_id, name in servers.items():
            if not settings.allows_guild(guild_id):
                report.note(f"{name}: ignored, as discord.allowedGuildIds does not list it.")
                continue
            with report.checking(f"the channels of {name}"):
                channels = await discord.channels(guild_id)
                seen |= {channel.id: channel for channel in channels}
                unread.remove(guild_id)
                _check_server(report, name, channels, settings)
        for channel_id in () if unread else settings.allowed_channel_ids:
            if channel_id not in seen:
                with report.checking(f"the channel {channel_id}"):
                    await _check_thread(report, discord, channel_id, seen)


def _check_application(report: Report, application: Application) -> None:
    report.ok(f"The token works. The bot is {application.name}.")
    if application.reads_content:
        report.ok("The Message Content intent is on.")
    else:
        report.fault(
            "The Message Content intent is off, so the bot cannot read the chat.",
            f"Switch it on under Privileged Gateway Intents at {application.switches}",
        )
    if not application.sees_members:
        report.note("The Server Members intent is off. The bot works without it.")
    if application.diverts_commands:
        report.fault(
            "Slash commands go to an Interactions Endpoint URL, and never reach the bot.",
            "Clear that field under General Information in the developer portal.",
        )


def _check_server(report: Report, name: str, channels: Sequence[Access], settings: Discord) -> None:
    is_listed = bool(settings.allowed_channel_ids)
    allowed = [channel for channel in channels if settings.allows_channel(channel.id)]
    if usable := sum(channel.level == "posts" for channel in allowed):
        report.ok(f"{name}: the bot can talk in {counted(usable, 'channel')}.")
    elif not is_listed:
        report.fault(f"{name}: there is no channel in which it has View Channel and Send Messages.", GRANT)
    elif not allowed:
        report.note(f"{name}: discord.allowedChannelIds lists none of its channels.")
    alike: defaultdict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for channel in allowed:
        alike[channel.level, channel.lacks].append(f"#{channel.name}")
    for (level, lacks), names in alike.items():
        where = clipped(", ".join(names), 300)
        finding = f"{name}: it lacks {', '.join(lacks)} in {where}."
        if level == "category" and is_listed:
            fix = "List the channels themselves in discord.allowedChannelIds."
            report.fault(f"{name}: listing a category ({where}) allows none of its channels.", fix)
        elif lacks and level == "posts":
            report.warn(finding, GRANT)
        elif lacks and is_listed:
            report.fault(finding, GRANT)
        elif lacks:  # With no list, a hidden or read-only channel is most likely meant to be so.
            report.note(f"{finding} It stays silent there.")


async def _check_thread(report: Report, discord: Visit, thread_id: str, seen: dict[str, Access]) -> None:
    if not (parent := seen.get(await discord.parent_of(thread_id) or "")):
        report.fault(
            f"discord.allowedChannelIds lists {thread_id}, which the bot sees in no allowed server.",
            "Copy the channel's id again, or give the bot View Channel there.",
        )
    elif parent.level == "hidden" or IN_THREADS in parent.lacks:
        lacks = ", ".join(parent.lacks)
        report.fault(f"For the thread {thread_id}, it lacks {lacks} in #{parent.name}.", GRANT)
    else:
        report.ok(f"The bot can talk in the thread {thread_id} of #{parent.name}.")
