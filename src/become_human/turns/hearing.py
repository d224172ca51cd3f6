"""Where a message goes when it is heard, edited or deleted: to an outcome, or to one place to wait."""

from dataclasses import replace

from become_human.core.events import Message
from become_human.core.outcomes import Cause, Outcome
from become_human.turns import ambient, answering, attention, batching, gates
from become_human.turns.calls import calls_in, is_bare
from become_human.turns.lines import Line, authors, ids, read
from become_human.turns.signals import Heard, Owe, Reworded
from become_human.turns.state import State
from become_human.turns.turn import Turn

MOST_CALLS = 200  # Waiting for one answer.
_MOST_HEARD = 256
_MOST_UNANSWERED = 32
_EDIT_SECONDS = 120  # An edit later than this tidies the record, and asks for nothing.


def hear(turn: Turn, heard: Heard) -> None:
    message, before = heard.message, turn.state
    if message.id in before.heard or message.id in ids(before.open_lines):
        reword(turn, Reworded(message, heard.barred))  # It may have been edited while the bot was away.
        return
    ways = calls_in(message, before.rules.me)
    if heard.late and not ways:
        return
    turn.state = replace(before, heard=(*before.heard, message.id)[-_MOST_HEARD:])
    if message.author.is_bot:
        turn.effects.append(Outcome((message.id,), Cause.FROM_BOT))
        return

    line = weigh(turn.state, message, turn.now)
    if not heard.late:
        _notice(turn, line)
    if heard.barred:
        turn.settle((line,), heard.barred)
    elif gate := gates.switched_off(ways, before.rules):
        turn.hold_back((line,), gate)
    elif ways:
        _accept_call(turn, message, line)
    else:
        _route(turn, line, silence=turn.now - before.room.stirred_at)


def reword(turn: Turn, edit: Reworded) -> None:
    message, state = edit.message, turn.state
    heard_at = dict(state.unanswered).get(message.id)
    if edit.barred or heard_at is None or turn.now - heard_at > _EDIT_SECONDS:
        return
    ways = calls_in(message, state.rules.me)
    if ways and not gates.switched_off(ways, state.rules):
        answering.claim(turn, (message.id,))
        _accept_call(turn, message, weigh(turn.state, message, turn.now))


def withdraw(turn: Turn, message_id: str) -> None:
    turn.settle((line for line in turn.state.open_lines if line.id == message_id), Cause.WITHDRAWN)
    answering.claim(turn, (message_id,))
    if turn.state.answer and not turn.state.answer.lines:
        answering.cancel(turn)


def weigh(state: State, message: Message, now: float) -> Line:
    owed = authors(line for held in (state.calls, state.plan, state.answer) if held for line in held.lines)
    me = state.rules.me
    line = read(message, me)
    goes_on = line.author_id in owed and not line.for_others  # Whoever awaits an answer still talks to it.
    return attention.weigh(line, state.room, me, now, to_me=goes_on or bool(calls_in(message, me)))


def _notice(turn: Turn, line: Line) -> None:
    """What any person's message changes, whatever becomes of it."""
    turn.state = replace(turn.state, room=turn.state.room.after_hearing(line, turn.now), answers_in_a_row=0)
    batching.note_typing(turn, line.author_id, typing=False)
    ambient.drop_taken_up(turn, line)


def _accept_call(turn: Turn, message: Message, line: Line) -> None:
    state = turn.state
    if state.calls and len(state.calls.lines) >= MOST_CALLS:
        turn.settle((line,), Cause.MEMBER_LIMIT, "too many calls are waiting")
        return
    turn.effects.append(Owe(message))
    turn.state = replace(state, unrelated=0)
    batching.gather_call(turn, replace(line, is_call=True), bare=is_bare(message, state.rules.me))
    if state.answer and not state.answer.prompted:
        answering.cancel(turn)


def _route(turn: Turn, line: Line, silence: float) -> None:
    unanswered = (*turn.state.unanswered, (line.id, turn.now))[-_MOST_UNANSWERED:]
    state = turn.state = replace(turn.state, unanswered=unanswered)
    if state.calls and line.author_id in authors(state.calls.lines):
        batching.let_caller_go_on(turn, state.calls)

    if not (state.engaged or state.answer or line.aimed >= attention.COMING_BACK):
        ambient.overhear(turn, line, silence)
    elif line.attention >= attention.WORTH_A_LOOK or not state.room.is_busy(turn.now):
        batching.gather_follow_ups(turn, (line,))
    elif not ambient.hold_if_open(turn, line):
        turn.settle((line,), Cause.LOW_ATTENTION, f"{line.attention:.2f} {' '.join(line.movers)}")

    if state.engaged and line.aimed < attention.AIMED:
        limit = state.rules.conversation.engaged.disengage_after_unrelated_human_messages
        turn.state = replace(turn.state, unrelated=state.unrelated + 1, engaged=state.unrelated + 1 < limit)
