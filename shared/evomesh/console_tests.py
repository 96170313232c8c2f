"""Tests by standard input and output. Each is kept as a line of Python, as all tests are."""

CHECK = "assert_prints"


def as_python(test: object) -> object:
    match test:
        case {"input": str(given), "output": str(expected)}:
            return f"{CHECK}({given!r}, {expected!r})"
        case dict():
            raise ValueError("a test that is an object needs the texts input and output")
    return test


def is_console_test(test: str) -> bool:
    return test.startswith(f"{CHECK}(")
