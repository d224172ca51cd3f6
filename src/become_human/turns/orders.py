"""What members tell the bot about its own talking, in Korean and English. Other wordings go to the model."""

import re

from become_human.core.modes import HUSH_MINUTES, LONGEST_HUSH_MINUTES
from become_human.turns.remarks import Remark, phrases

RUDE_HUSH = r"닥쳐라?|닥치(?:고_있어|라고|세요)|입~(?:좀~)?(?:다물어|닫아)|ㄷㅊ|shut_(?:the_\w+_)?up|stfu"

_RUDE = phrases(RUDE_HUSH)
_HUSH = phrases(
    rf"""{RUDE_HUSH}
    | 조용히(?:~좀)?~(?:하세요|하자|하라고|(?:하고~)?있어(?:라|요|~줘요?)?)
    | 조용히(?:~좀)?~해(?:~(?:라|요|봐|줘요?|줄래요?|주세요))?
    | 조용히? | 쉿 | 시끄러워?
    | 끼어들지~(?:좀~)?(?:마|마라|마세요|말아~줘요?) | 그만~(?:좀~)?(?:말해|떠들어|끼어들어)
    | 말~(?:좀~)?그만~해 | (?:가만히|빠져)~(?:좀~)?있어(?:~줘)?
    | (?:be|keep|stay)_quiet | quiet(?:_down)? | s?hush | shh+ | pipe_down
    | stop_(?:talking|interrupting|butting_in) | stay_out_of_(?:this|it)"""
)
_SPEAK = phrases(
    r"""(?:다시~)?(?:말해도|얘기해도|끼어들어도)~(?:돼요?|된다|괜찮아)
    | you_(?:can|may)_(?:talk|speak)(?:_again)?"""
)
_STOP = phrases(
    r"""그만(?:~해|~해요|~해~줘|~하세요)? | 멈춰(?:~줘)? | 스톱 | 스탑 | stop(?:_it)? | never~mind | nvm"""
)
_PADDING = phrases(
    r"""좀|이제|제발|잠깐만?|잠시만?|일단|그냥|한동안|당분간|미안|됐어|야|아+|아니|너|넌|너는|봇
    |please|pls|just|now|ok|okay|oh|no|hey|wait|sorry|thanks|bot|(?:can|could|would|will)_you
    |for_(?:now|a_(?:while|bit|moment))"""
)
_POLITE_QUESTION = re.compile(r"줄래|\b(?:can|could|would|will) you\b")
_SPAN = phrases(
    r"""(?:for_)?(?P<count>[0-9]{1,5}|한|an|one)~
    (?:분|min(?:ute)?s?|(?P<hours>시간|h|hours?))(?:~(?:만|간|동안만?))?"""
)
_CORRECTS = re.compile(
    r"""
    \W*(?:(?:아+|앗|어|oh|oops|sorry|wait)\W+){0,2}
    (?:아니(?:다|야|지)?\W+\w | 아니라 | 그게[ ]아니 | 정정 | 오타 | 잘못[ ]
      | (?:no\W+wait|wait\W+no|actually|correction|typo|make[ ]that|i[ ]meant?)\b)
    | [^\n]{1,30}[ ]?(?:말고|[이가][ ]아니라)[ ]
    """,
    re.VERBOSE | re.IGNORECASE,
)


def hush_minutes(remark: Remark) -> int | None:
    """For how long it is told to be quiet, if it is. "Shut up lol" is banter."""
    if remark.laughs and _RUDE.search(remark.words):
        return None
    rest = remark.besides(_HUSH, _PADDING)
    if rest is None or not _commands(remark):
        return None
    if not rest:
        return HUSH_MINUTES
    if not (span := _SPAN.fullmatch(" ".join(rest))):
        return None
    count = int(span["count"]) if span["count"].isdecimal() else 1
    return max(1, min(count * (60 if span["hours"] else 1), LONGEST_HUSH_MINUTES))


def lifts_hush(remark: Remark) -> bool:
    return remark.besides(_SPEAK, _PADDING) == [] and not remark.asks


def stops(remark: Remark) -> bool:
    return remark.besides(_STOP, _PADDING) == [] and _commands(remark)


def corrects(text: str) -> bool:
    """Whether it takes back what its author has just said: "아니 모레", "I mean Tuesday", "*Tuesday"."""
    is_starred = text.count("*") == 1 and "*" in (text[0], text[-1])
    return is_starred or bool(_CORRECTS.match(text))


def _commands(remark: Remark) -> bool:
    return not remark.asks or bool(_POLITE_QUESTION.search(remark.words))
