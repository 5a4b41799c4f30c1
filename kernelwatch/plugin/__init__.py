"""The asv plugin. Name it in asv.conf.json as ".kernelwatch.plugin"."""

import functools
import sys

from ..errors import EXIT_USAGE, UsageError
from ..terminal import say


@functools.cache
def setup() -> None:
    """asv calls this once it has read its configuration."""
    try:
        from ..asv_adapter.commands import take_over
        from .commands import HANDLERS

        take_over(HANDLERS)
    except UsageError as error:
        say(f"kernelwatch: {error}")
        sys.exit(EXIT_USAGE)
