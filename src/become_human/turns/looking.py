"""Paying for a look, and acting on its verdict. A verdict binds only the lines that still wait for it."""

from dataclasses import replace

from become_human.core.modes import Mode
from become_human.core.outcomes import Cause
from become_human.turns import attention, batching, gates, reception
from become_human.turns.lines import Lines, ids, without
from become_human.turns.signals import Judged, Look, React, Verdict
from become_human.turns.state import Batch, Looking, Plan
from become_human.turns.turn import Turn


def begin(turn: Turn, batch: Batch) -> None:
    state = turn.state = replace(turn.state, batch=None)
    occasion = "follow_up" if state.engaged else batch.occasion
    lines = tuple(sorted(batch.lines, key=lambda line: line.at))
    if gate := gates.before_look(state, occasion, turn.now):
        turn.hold_back(lines, gate)
        return
    looked_at = turn.now if batch.occasion == "ambient" else state.ambient_look_at
    turn.state = replace(state, look=Looking(lines, occasion, ids(lines)), ambient_look_at=looked_at)
    turn.effects.append(Look(ids(lines), occasion))


def end(turn: Turn, judged: Judged) -> None:
    look, verdict = turn.state.look, judged.verdict
    turn.state = replace(turn.state, look=None)
    if not (look and look.lines):
        return
    if verdict is None:
        turn.settle(look.lines, judged.cause, judged.error)
        return
    if verdict.aimed_at_me:
        turn.state = replace(turn.state, unrelated=0)
        if turn.state.unheeded is not None:  # The local score missed that someone had responded.
            reception.note_answered(turn)
    match verdict.action:
        case "reply" | "react":
            _take_up(turn, look, verdict)
        case "wait" if look.occasion == "follow_up":  # A second ambient look would break its cooldown.
            turn.settle((line for line in look.lines if line.retried), Cause.SILENT, verdict.reason)
            if again := tuple(replace(line, retried=True) for line in look.lines if not line.retried):
                _retry(turn, again)
        case "leave":
            turn.state = replace(turn.state, engaged=False)
            turn.settle(look.lines, Cause.LEFT, verdict.reason)
        case _:
            turn.settle(look.lines, Cause.SILENT, verdict.reason)


def _retry(turn: Turn, lines: Lines) -> None:
    if turn.state.batch:
        batching.gather_follow_ups(turn, lines)
    else:
        pause = turn.state.rules.conversation.engaged.follow_up_batch.quiet_debounce_ms
        batching.gather(turn, lines, "follow_up", turn.after(pause))


def _take_up(turn: Turn, look: Looking, verdict: Verdict) -> None:
    targets = _targets(look, verdict)
    turn.settle(without(look.lines, ids(targets)), Cause.SILENT, verdict.reason)
    if not targets:
        return
    aimed = verdict.aimed_at_me
    if aimed is None:
        aimed = any(line.aimed >= attention.AIMED for line in targets)
    # A look that was granted in case someone meant the bot is no way round the limits on joining in.
    joins_in = verdict.aimed_at_me is False and not turn.state.engaged
    plan = Plan(targets, "ambient" if joins_in else look.occasion, aimed, verdict.reason)
    if gate := gates.on_verdict(turn.state, verdict, look.occasion, turn.now, asked=not plan.unasked):
        turn.hold_back(targets, gate)
    elif verdict.action == "reply":
        _plan(turn, plan)
    elif verdict.emoji and plan.unasked and turn.state.rules.mode is Mode.SHADOW:
        turn.settle(targets, Cause.SHADOW, verdict.emoji)
    elif verdict.emoji:
        turn.effects.append(React(targets[0].id, verdict.emoji))
        turn.settle(targets, Cause.REACTED, verdict.reason)
    else:
        turn.settle(targets, Cause.ERROR, "the model chose to react, and named no emoji")


def _targets(look: Looking, verdict: Verdict) -> Lines:
    named = tuple(line for line in look.lines if line.id in verdict.target_ids)
    if verdict.action == "react":  # An emoji on any message but the one that was meant may be tactless.
        return (named if verdict.target_ids else look.lines)[-1:]
    return named if set(verdict.target_ids) & set(look.shown) else look.lines


def _plan(turn: Turn, plan: Plan) -> None:
    if waiting := turn.state.plan:
        occasion = plan.occasion if plan.occasion == waiting.occasion else "follow_up"
        lines = turn.newest((*waiting.lines, *plan.lines))
        plan = Plan(lines, occasion, not (plan.unasked and waiting.unasked), plan.reason)
    turn.state = replace(turn.state, plan=plan)
