"""Describes where a token stands in a text of several lines, such as a receipt or a form."""

from itertools import groupby, pairwise

from evomesh_memory.advisor.cases.tokens import Tokens, shape

TOP_LINES = 8  # that are told apart
NEAR_WORDS = 4
UNDER = "under"  # names a word that stands before the token, on its line or above it


def layout(tokens: Tokens) -> list[list[str]]:
    """Gives each token's features. A text of one line has none."""
    starts = [at for at in range(len(tokens)) if "\n" in tokens.gap(at)]
    if len(starts) < 2:
        return [[] for _ in tokens.found]
    own = [token[0].casefold() for token in tokens.found]
    lines = [range(*ends) for ends in pairwise([*starts, len(own)])]
    words = [[own[at] for at in line if own[at].isalpha()] for line in lines]
    last = {token: at for at, token in enumerate(own)}
    found, heading = list[list[str]](), list[str]()
    for number, line in enumerate(lines):
        below = next(filter(None, words[number + 1 :]), [])
        outline = "".join(kind for kind, _ in groupby(shape(own[at])[0] for at in line))
        of_line = [f"line {min(number, TOP_LINES)}", f"outline {outline:.6}"]
        around = [f"beside {word}" for word in words[number][: 2 * NEAR_WORDS]]
        around += [f"over {word}" for word in below[:NEAR_WORDS]]
        for at in line:
            ends = [name for name, end in (("opens", line[0]), ("closes", line[-1])) if at == end]
            found.append([*of_line, *ends, f"spaced {bool(tokens.gap(at))}"])
            if ends or own[at].isdecimal():
                found[at] += [*around, f"heading {heading}", *(f"{UNDER} {w}" for w in heading)]
                found[at] += [f"past the last {word}" for word in heading if last[word] < at]
            if own[at].isalpha():
                heading = [*(heading if at > line[0] else ()), own[at]][-NEAR_WORDS:]
    return found
