"""Checks of arguments, so that an error names the one at fault."""

import operator


def integer(name: str, value: int, *, bits: int, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number < 1 << bits:
        raise ValueError(f"{name} must be from {least} to {(1 << bits) - 1}")
    return number
