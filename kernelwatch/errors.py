"""Errors that are shown to the user as a message, without a traceback."""

EXIT_USAGE = 2


class UsageError(Exception):
    """The command or its set-up is wrong; the message says how to put it right."""
