"""Humans first: which lines are questions for anyone, and when a person has taken one up. A plain rule."""

import re

from become_human.turns.lines import Line

# Korean chat often drops the question mark, and marks a question or request by its ending alone.
_ASKS = re.compile(
    r"""
    [?？]
    | (?:나요|[인은는한건]가요|까요|[을할될볼갈일]까|[느으되하뭐있없]냐|습니까|는지요)(?![가-힣])
    | (?:[는신본할갈]|가능한)[ ]?(?:사람|분)(?:[ ]?(?:있|없|계)|\W{0,9}$)
    | (?:알려|도와|가르쳐|추천해|설명해)[ ]?(?:줘|주세|주실|줄) | (?:추천|도움|조언)[ ]?(?:좀|부탁) | 궁금
    | (?:어떻게|어케|어디서?|언제|왜|뭐가?|누가|얼마나?|몇)[ ][^.!\n]{0,30}
      (?:[해돼지야함됨임]|[해돼에예]요|죠)\W{0,9}$
    | (?:뭐야|뭐지|뭐임|뭐예요|뭔가요|어때|어떡해|어떡하지)(?![가-힣])
    | \b(?:any|some)(?:one|body)[ ](?:know|have|here|tried|help)
    | \b(?:any[ ]ideas?|need[ ]help|please[ ]help)\b
    | ^(?:how|what|where|why|which|who|when)[ ](?:do|does|did|is|are|can|should|would|to)\b
    | ^(?:is[ ]there|(?:does|can|has|could)[ ](?:any|some)(?:one|body))\b
    """,
    re.VERBOSE | re.MULTILINE,
)
_SOLVED = re.compile(r"\b(?:nvm|never ?mind|got it|figured it out|solved)\b|해결(?:했|됐|함|됨)|찾았다|됐다")
_NOISE = re.compile(r"[\Wㄱ-ㅣ]+|\b(?:lol|lmao|(?:ha)+)\b")
_SHORTEST = 6  # Letters. Anything shorter, such as "왜?" or "what?", is a reaction to the line before.


def is_open(line: Line) -> bool:
    return not line.for_others and _asks(line) and len(_NOISE.sub("", line.words)) >= _SHORTEST


def takes_up(line: Line, question: Line, *, busy: bool) -> bool:
    if line.author_id == question.author_id:
        return bool(_SOLVED.search(line.words)) and not _asks(line)
    if line.for_others:
        return question.author_id in line.to
    if line.stems & question.stems:
        return True
    # In a slow room, whoever speaks next is most likely answering. In a busy one that says nothing.
    return not busy and not _asks(line) and bool(_NOISE.sub("", line.words))


def _asks(line: Line) -> bool:
    return bool(_ASKS.search(line.words))
