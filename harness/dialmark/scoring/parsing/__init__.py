"""Turns a reply into an answer. It never sees the true value, the true state or the range.

1. text.py drops thinking and markup.
2. fields.py finds the result field. If there is none, the whole reply is read.
3. quantities.py finds the numbers in it, or names.py the states, and joining.py the intervals.
4. mentions.py weighs each by its context.py: the words around it, which vocabulary.py lists.
5. choosing.py picks one, or says `ambiguous` or `no_answer`.
"""

from dialmark.scoring.parsing.answers import Answer, Status
from dialmark.scoring.parsing.replies import parse_calls, parse_reply

__all__ = ["Answer", "Status", "parse_calls", "parse_reply"]
