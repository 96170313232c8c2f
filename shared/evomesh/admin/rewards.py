"""A window of the latest rewards, when a task's grade changes."""


def amended(window: tuple[float, ...], old: float | None, new: float | None) -> tuple[float, ...]:
    """Only the mean is ever read, so any reward equal to the old one can stand for it."""
    if old not in window:
        return window
    place = window.index(old)
    return (*window[:place], *(() if new is None else (new,)), *window[place + 1 :])
