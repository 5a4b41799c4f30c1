"""Lets a function take its arguments under another library's names too."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def also_named(**ours: str | None) -> Callable[[Function], Function]:
    """`ours` has our name for each of theirs, or None for one that makes no difference here."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def renaming(*arguments: Any, **keywords: Any) -> Any:
            for theirs in ours.keys() & keywords if keywords else ():
                if (name := ours[theirs]) in keywords:
                    raise TypeError(
                        f"{function.__name__} got both {name} and {theirs}, which are one argument"
                    )
                value = keywords.pop(theirs)
                if name:
                    keywords[name] = value
            return function(*arguments, **keywords)

        return renaming

    return decorate
