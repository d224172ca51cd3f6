"""The limits that turn speech down, each named by its setting. No call ever passes through here.

`cooldownMs` and `minSecondsBetweenBotReplies` only delay, so they are in `State.plan_due` instead.
"""

from dataclasses import dataclass

from become_human.turns.calls import Call
from become_human.turns.signals import Occasion, Verdict
from become_human.turns.state import Plan, Rules, State

HOUR = 3600


@dataclass(frozen=True, slots=True)
class Gate:
    setting: str
    until: float | None = None  # None when time alone does not lift it.


NO_SILENCE = Gate("conversation.notEngaged.ambientMinSilenceMs")


def switched_off(ways: tuple[Call, ...], rules: Rules) -> Gate | None:
    """Shut when every way in which a message calls is one that the owner has turned off."""
    gates = {
        Call.MENTION: None if rules.discord.enable_mentions else Gate("discord.enableMentions"),
        Call.REPLY: None if rules.discord.enable_replies else Gate("discord.enableReplies"),
    }
    return gates[ways[0]] if ways and all(gates.get(way) for way in ways) else None


def before_look(state: State, occasion: Occasion, now: float) -> Gate | None:
    if occasion != "ambient":
        return _in_a_row(state)
    cooldown = state.rules.conversation.not_engaged.ambient_decision_cooldown_ms / 1000
    return (
        _joining_in(state, now)
        or _until("conversation.notEngaged.ambientDecisionCooldownMs", state.ambient_look_at + cooldown, now)
        or _unprompted(state, now)
        or _in_a_row(state)
    )


def on_verdict(verdict: Verdict, occasion: Occasion, rules: Rules) -> Gate | None:
    """For a verdict of reply or react."""
    engaged, not_engaged = rules.conversation.engaged, rules.conversation.not_engaged
    if verdict.action == "react":
        if not rules.discord.enable_reactions:
            return Gate("discord.enableReactions")
        setting, least = "engaged.silentStayConfidenceThreshold", engaged.silent_stay_confidence_threshold
    elif occasion == "ambient":
        setting, least = "notEngaged.ambientConfidenceThreshold", not_engaged.ambient_confidence_threshold
    else:
        setting, least = "engaged.replyConfidenceThreshold", engaged.reply_confidence_threshold
    return None if verdict.confidence >= least else Gate(f"conversation.{setting}")


def before_answer(state: State, plan: Plan, now: float) -> Gate | None:
    return (
        (_joining_in(state, now) if plan.occasion == "ambient" else None)
        or (None if plan.prompted else _unprompted(state, now))
        or _in_a_row(state)
    )


def _joining_in(state: State, now: float) -> Gate | None:
    settings = state.rules.conversation.not_engaged
    if not settings.ambient_engagement_enabled:
        return Gate("conversation.notEngaged.ambientEngagementEnabled")
    setting, most = "conversation.notEngaged.ambientMaxPerHour", settings.ambient_max_per_hour
    if most == 0:
        return Gate(setting)
    return _until(setting, state.joined_in_at[-most] + HOUR, now) if len(state.joined_in_at) >= most else None


def _unprompted(state: State, now: float) -> Gate | None:
    gap = state.rules.conversation.engaged.min_seconds_between_unprompted_replies
    return _until("conversation.engaged.minSecondsBetweenUnpromptedReplies", state.unprompted_at + gap, now)


def _in_a_row(state: State) -> Gate | None:
    # Counted from when an answer begins: a line typed while the bot writes is one that it has not answered.
    if state.answers_in_a_row < state.rules.conversation.engaged.max_consecutive_bot_replies:
        return None
    return Gate("conversation.engaged.maxConsecutiveBotReplies")


def _until(setting: str, until: float, now: float) -> Gate | None:
    return Gate(setting, until) if now < until else None
