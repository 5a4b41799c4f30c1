"""The asv plugin, and the only place that patches asv. Name it in asv.conf.json as ".kernelwatch.plugin"."""

import functools


@functools.cache
def setup() -> None:
    """asv calls this once it has read its configuration."""
    from . import compare, environments, machine, publish, results, run, sampling, site

    # A later patch wraps an earlier one, so `publish` comes last and guards the whole site.
    for module in (machine, environments, results, sampling, run, compare, site, publish):
        module.install()
