"""Tells which of a task's choices a reply picks."""

import re
from itertools import islice
from string import ascii_uppercase

from evomesh.answers.parse.numbers import plain_number
from evomesh.answers.parse.statements import emphasised, statements, undecorated, unfolded
from evomesh.answers.parse.wording import normalised, option_letter, without_text_commands
from evomesh.answers.spec.form import AnswerForm

_OPTION = re.compile(r"(?<!\S)(\([A-Z]\)|[A-Z][.):])[ \t]++")
_LETTER_IN_PROSE = re.compile(
    r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b"
    r"|(?<![\w'-])(?<!\w\()([B-HJ-Z]|A(?! (?!is|or|and)[a-z]))(?![\w'-])"
)
_BOXED_OR_EQUATION = re.compile(r"\\boxed\{(?:[^{}\n]|\{[^{}\n]*+\})*+\}|\$[^$\n=]*+=[^$\n]*+\$")
_LETTERS_ALONE = re.compile(r"\(?[A-Z]\)?(?:(?:, ?| or | and )\(?[A-Z]\)?)*+")
_FORMULA = re.compile(r"[\d=^<>+/\\]|\w\(|_\{|\A.{1,3}\Z")
_CLAUSE_END = re.compile(r"[,;.](?= )| \(| [-\u2013] |\u2014")
_REJECTIONS = r"wrong|incorrect|rul(?:ed?|es|ing)[ -]out|eliminat|exclud|reject|discard"
_REJECTION = re.compile(rf"\b(?:{_REJECTIONS}|not\b|false|fail|neither|unlike)|n't\b", re.I)
# A list of letters, a hedge or a second thought: what leads is not the answer.
_GOES_ON = re.compile(r", \(?[A-Z]\b|(?i:\W++(?:or|no|wait|actually|maybe|which is)\b)")
_RESUMES = re.compile(r"\banswer(?::| is\b)|\\boxed|\b(?:wait|actually|instead)\b", re.I)
_RULED_OUT_HEADING = re.compile(
    rf"^[^\n]{{0,30}}\b(?:{_REJECTIONS}|why not|other options)[^\n]{{0,30}}$", re.I | re.M
)
_NEGATION = re.compile(r"(?:\bnot|n't|\bnon|\bneither|\bnor|\brather than) (?:an? |the )?$")
_DISCUSSED = re.compile(r"is (?!correct|right|the (?:correct|right|answer))")
_WORD = re.compile(r"\w++")
_REASON = re.compile(r",? (?:because|since) ")
_PLAIN_REPLY = re.compile(r'\{\s*"answer":\s*"([^"\\]+)"\s*\}')
_SHOWN_CHOICES = 20
_MAX_BOLD_SPANS = 30


def listed_options(prompt: str) -> dict[str, str]:
    """Finds a prompt's last run of options lettered from A: {"(A)": "Paris", "(B)": "Rome"}."""
    runs: list[list[re.Match[str]]] = [[]]
    for match in _OPTION.finditer(prompt):
        letter = match[1].strip("().:")
        if letter == "A":
            runs.append([match])
        elif runs[-1] and ascii_uppercase.index(letter) == len(runs[-1]):
            runs[-1].append(match)
    run = next((run for run in reversed(runs) if len(run) > 1), None)
    if run is None:
        return {}
    ends = [match.start() for match in run[1:]] + [len(prompt)]
    return {
        match[1] if match[1].startswith("(") else match[1][0]: (
            prompt[match.end() : end].partition("\n")[0].strip()
        )
        for match, end in zip(run, ends, strict=True)
    }


def read_choice(reply: str, form: AnswerForm) -> str:
    plain = _PLAIN_REPLY.fullmatch(reply)  # as endpoints give it under a schema
    if plain and plain[1] in form.choices and reply not in form.choices:
        return plain[1]
    if choice := _spelled(reply, form) or _picked(reply, form):
        return choice
    listed = f": {', '.join(form.choices)}" if len(form.choices) <= _SHOWN_CHOICES else ""
    raise ValueError(f"The answer must be exactly one of the choices{listed}.")


def choice_named(text: str, form: AnswerForm) -> str | None:
    """Finds the choice that the whole text names: by its spelling, its value or its letter."""
    if choice := _spelled(text, form):
        return choice
    letter, rest = option_letter(text.strip())
    if "\n" in rest or _DISCUSSED.match(rest):
        return None
    if letter and rest and not _are_lettered(form):
        # The model's lettering may not be the task's order, so its words count for more.
        return _mentioned(rest, form)
    return _letters(form).get(letter)


def _picked(reply: str, form: AnswerForm) -> str | None:
    def is_option(box: str) -> bool:
        words = without_text_commands(box)
        return bool(_LETTERS_ALONE.fullmatch(words) or choice_named(words, form))

    # What stands under a heading such as "Ruled out:" is not the answer that came before it.
    if (heading := _RULED_OUT_HEADING.search(reply)) and not _RESUMES.search(reply, heading.end()):
        first = reply[: heading.start()].strip()
        if "\n" not in first and (choice := choice_named(undecorated(first), form)):
            return choice
    # A boxed formula is working, whatever capital letters it holds.
    stated = statements(reply, is_option) or statements(
        reply, lambda box: not _FORMULA.search(without_text_commands(box))
    )
    # A stated answer that is no choice is not made good by a choice named on the way to it.
    if stated:
        return _in_sentence(without_text_commands(stated[0]), form)
    text = unfolded(reply)
    lines = text.splitlines() or [""]
    for places in ([lines[0], lines[-1]], emphasised(text)[-_MAX_BOLD_SPANS:]):
        named = {choice_named(undecorated(place), form) for place in set(places)} - {None}
        if len(named) == 1:
            return named.pop()
    return _mentioned(text, form) or _in_sentence(lines[-1], form)


def _in_sentence(sentence: str, form: AnswerForm) -> str | None:
    if choice := _spelled(sentence, form) or _before_rejections(sentence, form):
        return choice
    for text in (sentence, _REASON.split(sentence, maxsplit=1)[0]):
        if choice := choice_named(undecorated(undecorated(text)), form) or _mentioned(text, form):
            return choice
    return None


def _before_rejections(sentence: str, form: AnswerForm) -> str | None:
    """Finds the choice that leads a sentence such as "B (A and C are wrong)"."""
    for end in islice(_CLAUSE_END.finditer(sentence), 2):
        rest = sentence[end.start() :]
        if _REJECTION.search(rest) and not _GOES_ON.match(rest):
            head = undecorated(undecorated(sentence[: end.start()]))
            if choice := choice_named(head, form):
                return choice
    return None


def _spelled(text: str, form: AnswerForm) -> str | None:
    for spelling in (text, text.strip()):
        if spelling in form.choices:
            return spelling
    names = _names(form)
    for fold in (str.casefold, _label, plain_number):
        folded = fold(text.strip())
        same = {choice for name, choice in names if folded is not None and fold(name) == folded}
        if len(same) == 1:
            return same.pop()
    return None


def _label(text: str) -> str:
    return re.sub(r"(?<=\w)-(?=\w)", " ", normalised(text))


def _are_lettered(form: AnswerForm) -> bool:
    letters = [option_letter(choice)[0] for choice in form.choices]
    return all(letters) and len(set(letters)) == len(letters)


def _letters(form: AnswerForm) -> dict[str, str]:
    if _are_lettered(form):
        return {option_letter(choice)[0]: choice for choice in form.choices}
    return dict(zip(ascii_uppercase, form.choices, strict=False))


def _names(form: AnswerForm) -> list[tuple[str, str]]:
    """Lists each way to spell a choice out, with that choice."""
    names = [(choice, choice) for choice in form.choices]
    if _are_lettered(form):
        names += [(option_letter(choice)[1], choice) for choice in form.choices]
    names += zip(form.option_texts, form.choices, strict=False)
    return [(name, choice) for name, choice in names if name]


def _mentioned(text: str, form: AnswerForm) -> str | None:
    """Finds the one choice that a sentence names and does not deny."""
    letters, found = _letters(form), set()
    prose = _BOXED_OR_EQUATION.sub(" ", text)
    for match in _LETTER_IN_PROSE.finditer(prose) if _are_lettered(form) else ():
        if not _denied(prose, match.start()):
            found.add(letters.get(next(filter(None, match.groups()))))
    found.discard(None)
    if not found:
        names = {_label(name): choice for name, choice in _names(form) if len(_label(name)) > 1}
        names |= {choice: choice for choice in form.choices if choice.isdigit()}
        words = _label(text)
        used = set(_WORD.findall(words))
        likely = [name for name in names if used.issuperset(_WORD.findall(name))]
        # Longest first, so that "very positive" is not also "positive".
        either = "|".join(map(re.escape, sorted(likely, key=len, reverse=True))) or "(?!)"
        for match in re.finditer(rf"(?<![\w.-])(?:{either})(?![\w+#]|\.\d)", words):
            if not _denied(words, match.start()):
                found.add(names[match[0]])
    return found.pop() if len(found) == 1 else None


def _denied(text: str, position: int) -> bool:
    return bool(_NEGATION.search(text[max(0, position - 20) : position]))
