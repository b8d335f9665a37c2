"""Turns a reply into an answer. It never sees the true value, the true state or the range.

text.py        drops thinking and markup
fields.py      finds the result field, if there is one; otherwise the whole reply is read
readings.py    finds the quantities in it, or names.py the states
mentions.py    weighs each by the words around it, which vocabulary.py lists
choosing.py    picks one, or says `ambiguous` or `no_answer`
"""

from dialmark.scoring.parsing.answers import Answer, Status
from dialmark.scoring.parsing.replies import parse_calls, parse_reply

__all__ = ["Answer", "Status", "parse_calls", "parse_reply"]
