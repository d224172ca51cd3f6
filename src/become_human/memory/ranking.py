"""The one order in which messages answer a question. It reads nothing, and its weights are set by hand.

A message scores for the rare terms that it has (BM25, each term once), and borrows from those around it,
since an answer seldom repeats the question's words. A speaker or a date that the question names doubles it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from become_human.memory.question import Question
from become_human.store.postings import Row

REACH = 2
NAMED = 2.0

_LENT = {-2: 0.25, -1: 0.25, 1: 0.25, 2: 0.125}  # By the lender's place, counted from the borrower.
_LENT_BY_A_QUESTION = 0.5  # To the message after it.
_HALF_LENT_AFTER = 600  # Seconds between the two.
_TOLD_WITHIN = 3 * 86400  # People tell of a day in the days after it.
_K1, _B = 1.2, 0.25  # Little is taken for length: in chat, a long message says more, and not the same again.
_SMALLEST_HISTORY = 50  # In fewer messages, any word would look common.


@dataclass(frozen=True, slots=True)
class Hit:
    row: Row
    score: float
    terms: frozenset[str]  # Those of the question that it has, or that the question before it had.


def rarity(found: float, among: float) -> float:
    """From near 0 for a term in every message, to 1 for a term in one."""
    among = max(among, found, _SMALLEST_HISTORY)
    return math.log((among + 1) / (max(found, 1) + 0.5)) / math.log((among + 1) / 1.5)


def ranked(
    question: Question,
    rows: Sequence[Row],
    terms: Mapping[int, Collection[str]],
    weights: Mapping[str, float],
    named: Collection[str],
) -> list[Hit]:
    """The best first, and of equals the newest. `terms` are by each row's `start`, `named` are member ids."""
    usual = max(1.0, sum(row.length for row in rows) / max(1, len(rows)))
    own = {
        row.start: sum(weights[term] for term in terms.get(row.start, ()))
        * (_K1 + 1)
        / (1 + _K1 * (1 - _B + _B * row.length / usual))
        for row in rows
    }
    places = {(row.channel_id, row.seq): row for row in rows}
    hits = []
    for row in rows:
        score, its_terms = own[row.start], frozenset(terms.get(row.start, ()))
        for step, share in _LENT.items() if row.seq else ():
            near = places.get((row.channel_id, (row.seq or 0) + step))
            if near and own[near.start]:
                closeness = 1 / (1 + abs(row.at - near.at) / _HALF_LENT_AFTER)
                answers = step == -1 and near.asks and near.author_id != row.author_id
                score += own[near.start] * closeness * (_LENT_BY_A_QUESTION if answers else share)
                if answers and closeness >= 0.5:
                    its_terms = its_terms.union(terms[near.start])
        if score:
            hits.append(Hit(row, score * _favour(question, row, named, usual), its_terms))
    return sorted(hits, key=lambda hit: (hit.score, hit.row.at, hit.row.start), reverse=True)


def bears_on(question: Question, terms: Collection[str], weights: Mapping[str, float]) -> bool:
    """Whether a text with these terms is worth showing unasked.

    It takes several telling words, or a rare one that is a good part of what was said.
    """
    shared = question.telling.intersection(terms)
    evidence = sum(weights[term] for term in shared)
    return evidence > 1 or (evidence >= 0.5 and 3 * len(shared) >= len(question.telling))


def _favour(question: Question, row: Row, named: Collection[str], usual: float) -> float:
    favour = math.pow((row.length + 1) / usual, 0.25)
    if row.author_id in named:
        favour *= NAMED
    if question.period:
        first, end = question.period
        if first <= row.at < end + _TOLD_WITHIN:
            favour *= NAMED if row.at < end else math.sqrt(NAMED)
    return favour
