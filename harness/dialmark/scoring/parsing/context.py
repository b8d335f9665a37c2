"""Keeps track, word by word, of what a sentence is about: the reading, the pointer or the dial."""

from dataclasses import dataclass

from dialmark.scoring.parsing import vocabulary as v
from dialmark.scoring.parsing.vocabulary import CUES, Cue

ABOUT_THE_DIAL = (Cue.PART, Cue.FACT)
AT_THE_POINTER = (Cue.POINTER, Cue.POINTS)


@dataclass(slots=True)
class Context:
    topic: Cue | None = None
    topic_word: str = ""
    has_mention: bool = False  # earlier in this sentence
    new_clause: bool = True  # the topic was set in an earlier clause
    qualified: bool = False  # by a word that we don't know: "the lockout pressure"
    bracketed: bool = False
    negated: bool = False  # to the end of the clause
    tentative: bool = False  # "at first ...", up to a "but"
    conditional: bool = False  # "if ..." or "it would be ...", up to a "but"
    elsewhere: bool = False  # the sentence began with the photo, the glare or the like
    imagined: bool = False  # nothing in this sentence is about the photo
    concludes: bool = False
    corrects: bool = False  # lasts across sentences, until a claim takes it up

    def read(self, words: list[str], after_mention: bool) -> None:
        """Take in the words between one mention and the next."""
        self.has_mention = after_mention
        for index, word in enumerate(words):
            cue = CUES.get(word)
            if cue is None:
                if word in v.ENDS and words[index + 1 : index + 2] in (["of"], ["value"], ["end"]):
                    self.topic, self.new_clause = self.topic or Cue.PART, False
                elif word in v.FOLLOWS:
                    self.concludes |= _draws_on_what_precedes(words, index)
                elif word in v.SURROUNDINGS:
                    self.elsewhere |= _is_the_subject(words, index)
                elif word in ("would", "turn"):
                    self.conditional |= self._only_supposes(words, index)
            elif cue is Cue.SENTENCE:
                if word != "\n" or words[index - 1 : index] not in ([":"], ["="]):
                    self._start_sentence()
            elif cue is Cue.CLAUSE:
                self._start_clause(words, index)
            elif cue is Cue.THEREFORE:
                self.concludes = self.new_clause = True
            elif cue is Cue.CORRECTION:
                self.corrects, self.tentative = True, False
            elif cue is Cue.NOT:
                self.negated = True
            elif cue is Cue.AT_FIRST:
                self.tentative = True
            elif cue is Cue.IF:
                self.conditional = True
                self.imagined |= words[index + 1 : index + 2] == ["you"]
            elif cue is Cue.EXAMPLE:
                self.imagined = True
            elif self._changes_topic(cue, words, index, after_mention):
                self._set_topic(cue, words, index)

    def _start_sentence(self) -> None:
        self.topic, self.new_clause = None, True
        self.has_mention = self.bracketed = self.negated = self.tentative = False
        self.conditional = self.imagined = self.concludes = self.elsewhere = False

    def _only_supposes(self, words: list[str], index: int) -> bool:
        """As "up would be" and "to turn it" do, unlike "I would say" and "that would be"."""
        previous = words[index - 1] if index else ""
        if words[index] == "turn":
            return previous == "to"
        return not (self.concludes or self.topic is Cue.READING or previous in v.SPEAKERS)

    def _start_clause(self, words: list[str], index: int) -> None:
        word = words[index]
        self.new_clause, self.elsewhere = True, False
        self.negated = words[index - 1 : index + 1] == ["anything", "but"]
        self.bracketed = word == "(" or (self.bracketed and word != ")")
        if word in ("but", "however"):
            self.tentative = self.conditional = self.imagined = False
        self.concludes &= word not in ("though", "although")
        self.corrects |= word == "," and words[index - 1 : index] == ["no"]
        if self.topic in ABOUT_THE_DIAL and _returns_to_instrument(words[index + 1 : index + 3]):
            self.topic = None

    def _set_topic(self, cue: Cue, words: list[str], index: int) -> None:
        earlier, previous = ["", "", *words[max(0, index - 2) : index]][-2:]
        is_able_to = cue is Cue.SHOWS and previous == "can" and earlier != "i"  # "it can read 100"
        is_another = words[index] in ("pointer", "needle") and previous in v.SECOND_POINTERS
        self.topic = Cue.FACT if is_able_to or is_another else cue
        self.topic_word, self.new_clause = words[index], False
        self.qualified = cue is Cue.READING and _is_unknown(previous)
        # "If the needle points to 5, the reading is 5" explains how to read any gauge.
        self.imagined |= cue is Cue.POINTER and "if" in (earlier, previous)

    def _changes_topic(self, cue: Cue, words: list[str], index: int, after_mention: bool) -> bool:
        word, before = words[index], words[max(0, index - 4) : index]
        previous = before[-1] if before else ""
        at_pointer = self.topic in AT_THE_POINTER
        if word in v.VERDICTS:
            following = words[index + 1] if index + 1 < len(words) else ""
            return following not in (",", "(", "at", "position")
        if cue is Cue.FACT:  # but "the needle is at its maximum, 10"
            return not (at_pointer and word in v.PLACES and _in_a_phrase(before))
        if cue is Cue.PART:  # but "two ticks on", "the reading on the scale", "the outer scale"
            counted = not v.COUNTS.isdisjoint(before[-2:]) or (after_mention and index < 2)
            in_passing = _in_a_phrase(before) or (at_pointer and not self.new_clause)
            return not (counted or in_passing or (word == "scale" and previous in v.WHICH_SCALE))
        if cue is Cue.READING and not v.INSTRUMENTS.isdisjoint(words[index + 1 : index + 2]):
            return False  # "a pressure gauge"
        if cue is Cue.SHOWS and previous in ("image", "photo", "picture"):
            return False
        if self.new_clause or (cue is Cue.POINTER and previous in v.SECOND_POINTERS):
            return True
        if self.topic not in ABOUT_THE_DIAL:
            return not (cue is Cue.POINTS and self.topic is Cue.READING)

        # Within its clause the dial keeps the topic: "the maximum value", "each tick indicates".
        if previous in v.INSTRUMENTS and self.topic is Cue.PART and word != "value":
            return True  # "the scale reads 12 kg"
        if cue in (Cue.SHOWS, Cue.POINTS) or (previous, word) == ("is", "reading"):
            # The fact has had its number: "a gauge with a range of 0-10 showing 4".
            return self.has_mention and cue is not Cue.POINTS and self.topic_word not in v.STEPS
        starts_anew = previous == "the" and before[-2:-1] != ["of"] and word != "value"
        return starts_anew or (after_mention and index == 0)


def _draws_on_what_precedes(words: list[str], index: int) -> bool:
    return index > 0 and words[index - 1] in (",", "which", "this", "that", "to", "we")


def _is_the_subject(words: list[str], index: int) -> bool:
    """As in "the image is slightly off", but not in "the image shows" or "in the image"."""
    before = [word for word in words[max(0, index - 2) : index] if word != "the"]
    opens = not before or CUES.get(before[-1]) is Cue.SENTENCE
    return opens and v.PRESENTS.isdisjoint(words[index + 1 : index + 3])


def _is_unknown(word: str) -> bool:
    return word.isalpha() and not (word in v.QUALIFIERS or word in CUES or word in v.LINKS)


def _returns_to_instrument(words: list[str]) -> bool:
    """As the second clause of "it has three positions and is in AUTO" does."""
    return words[:1] in (["is"], ["it's"]) or words == ["it", "is"]


def _in_a_phrase(before: list[str]) -> bool:
    """Whether the next word is part of something like "on the outer scale"."""
    for word in reversed(before):
        if word in v.PREPOSITIONS:
            return True
        if word in v.LINKS or CUES.get(word, Cue.PART) not in ABOUT_THE_DIAL:
            return word == "with" and not {"aligned", "aligns", "up"}.isdisjoint(before)
    return False
