"""The two routes to joining in unasked: the first words after a silence, and a question left open."""

from dataclasses import replace

from become_human.core.outcomes import Cause
from become_human.turns import batching, gates, questions
from become_human.turns.lines import Line, authors, ids
from become_human.turns.state import Question
from become_human.turns.turn import Turn

_MOST_QUESTIONS = 8


def overhear(turn: Turn, line: Line, silence: float) -> None:
    """A line that is not for the bot, heard while it is not engaged."""
    state, settings = turn.state, turn.state.rules.conversation.not_engaged
    if line.for_others:
        turn.settle((line,), Cause.LOW_ATTENTION, "addressed to others")
        return
    opens = silence >= settings.ambient_min_silence_ms / 1000
    due = turn.after(settings.ambient_debounce_ms)
    gate = gates.before_look(state, "ambient", due)
    opening = state.batch if state.batch and state.batch.occasion == "ambient" else None
    if opening and line.author_id in authors(opening.lines[:1]):
        turn.state = replace(state, batch=replace(opening, due=due))  # Whoever broke the silence goes on.
    if opening or (opens and not gate):
        batching.gather(turn, (line,), "ambient", due)
    elif not hold_if_open(turn, line):
        turn.hold_back((line,), gate or gates.NO_SILENCE)


def hold_if_open(turn: Turn, line: Line) -> bool:
    wait = turn.state.rules.conversation.not_engaged.open_question_wait_ms
    if wait is None or len(turn.state.questions) >= _MOST_QUESTIONS or not questions.is_open(line):
        return False
    turn.state = replace(turn.state, questions=(*turn.state.questions, Question(line, turn.after(wait))))
    return True


def drop_taken_up(turn: Turn, line: Line) -> None:
    busy = turn.state.room.is_busy(turn.now)
    if taken := [
        held.line for held in turn.state.questions if questions.takes_up(line, held.line, busy=busy)
    ]:
        turn.release(ids(taken))
        turn.settle(taken, Cause.TAKEN_UP)


def raise_questions(turn: Turn) -> None:
    """People have had their chance."""
    lines = tuple(held.line for held in turn.state.questions if held.due <= turn.now)
    turn.release(ids(lines))
    batching.gather(turn, lines, "ambient", turn.now)
