"""Beginning, cancelling and ending the one answer that may be under way."""

from dataclasses import replace

from become_human.core.events import Message
from become_human.core.outcomes import Cause, Outcome
from become_human.turns import attention, batching, gates
from become_human.turns.lines import Lines, authors, ids, read, without
from become_human.turns.signals import Answer, Cancel, Spoke
from become_human.turns.state import Batch, Plan
from become_human.turns.turn import Turn


def begin_for_calls(turn: Turn, calls: Batch) -> None:
    """The model reads the whole chat to answer, so no look is spent on the lines around a call."""
    plan = turn.state.plan
    promised = plan.lines if plan and plan.prompted else ()
    _begin(turn, Plan((*calls.lines, *promised), "called", prompted=True))
    state = turn.state
    passed = [line for held in (state.batch, state.look, state.plan) if held for line in held.lines]
    turn.release(ids(passed))
    turn.settle(passed, Cause.LOW_ATTENTION, "overtaken by a call")


def begin_as_planned(turn: Turn, plan: Plan) -> None:
    if gate := gates.before_answer(turn.state, plan, turn.now):
        turn.release(ids(plan.lines))
        turn.hold_back(plan.lines, gate)
    else:
        _begin(turn, plan)


def cancel(turn: Turn) -> None:
    answer = turn.state.answer
    if answer and not answer.cancelled:
        turn.state = replace(turn.state, answer=replace(answer, cancelled=True))
        turn.effects.append(Cancel())


def claim(turn: Turn, message_ids: tuple[str, ...]) -> None:
    """From here on, neither a verdict nor an edit can lead to an answer to these messages."""
    turn.release(message_ids)
    unanswered = tuple(entry for entry in turn.state.unanswered if entry[0] not in message_ids)
    turn.state = replace(turn.state, unanswered=unanswered)


def end(turn: Turn, spoke: Spoke) -> None:
    answer = turn.state.answer
    if answer is None:
        return
    turn.state = replace(turn.state, answer=None)
    if spoke.posts:
        _engage(turn, answer, spoke)
    else:
        turn.state = replace(turn.state, answers_in_a_row=max(0, turn.state.answers_in_a_row - 1))

    if spoke.posts and answer.occasion == "ambient":
        # The hourly limit is restored from this outcome, so even a post that was cut short has one.
        turn.effects.append(Outcome(ids(answer.lines), Cause.JOINED_IN, answer.reason))
    elif answer.cancelled and answer.lines and not spoke.posts:
        batching.gather(turn, answer.lines, answer.occasion, turn.now)  # The call's answer may cover them.
    elif spoke.failure:
        turn.settle(answer.lines, spoke.failure, spoke.detail)
    elif spoke.posts or answer.occasion == "called":
        turn.settle((line for line in answer.lines if line.is_call), Cause.CALLED)
        turn.settle((line for line in answer.lines if not line.is_call), Cause.FOLLOWED_UP, answer.reason)
    else:
        turn.settle(answer.lines, Cause.SILENT, spoke.detail or "it found nothing to add")


def note_own_post(turn: Turn, post: Message, to: frozenset[str] = frozenset()) -> None:
    state, me = turn.state, turn.state.rules.me
    line = read(post, me)
    line = attention.weigh(replace(line, author_id=me.id, to=to or line.to), state.room, me, turn.now)
    turn.state = replace(
        state,
        engaged=True,
        unrelated=0,
        room=state.room.after_speaking(line, turn.now),
        rest_until=turn.after(state.rules.conversation.cooldown_ms),
    )


def _begin(turn: Turn, plan: Plan) -> None:
    lines = tuple(sorted((*plan.lines, *_same_breath(turn, plan.lines)), key=lambda line: line.at))
    claim(turn, ids(lines))
    in_a_row = turn.state.answers_in_a_row + 1
    turn.state = replace(turn.state, answer=replace(plan, lines=lines), answers_in_a_row=in_a_row)
    turn.effects.append(Answer(ids(lines), plan.occasion, plan.reason))


def _same_breath(turn: Turn, targets: Lines) -> Lines:
    """The waiting lines that the same people wrote, or that are plainly for the bot."""
    speakers = authors(targets)
    return tuple(
        line
        for line in without(turn.state.open_lines, ids(targets))
        if not line.for_others and (line.author_id in speakers or line.aimed >= attention.AIMED)
    )


def _engage(turn: Turn, answer: Plan, spoke: Spoke) -> None:
    state, now = turn.state, turn.now
    joined_in_at = (*state.joined_in_at, now) if answer.occasion == "ambient" else state.joined_in_at
    note_own_post(turn, spoke.posts[0], to=authors(answer.lines))
    turn.state = replace(
        turn.state,
        unprompted_at=state.unprompted_at if answer.prompted else now,
        joined_in_at=tuple(at for at in joined_in_at if now < at + gates.HOUR),
    )
