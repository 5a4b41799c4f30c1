"""Errors that are shown to the user as a message, without a traceback."""

import re

EXIT_USAGE = 2
MISSING_PACKAGE = "`--with PACKAGE` installs a missing package on both sides."


class UsageError(Exception):
    """The command or its set-up is wrong; the message says how to put it right."""


class CannotRun(UsageError):
    """The project or its suite does not work with the packages that it was given."""


def lacks_a_package(reason: str) -> bool:
    return bool(re.search(r"No module named '?\w+'?(\s|$)", reason))


def with_remedy(message: str) -> str:
    return f"{message}\n{MISSING_PACKAGE}" if lacks_a_package(message) else message
