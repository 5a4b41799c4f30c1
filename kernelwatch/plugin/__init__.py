"""The asv plugin, and the only place that patches asv. Name it in asv.conf.json as ".kernelwatch.plugin"."""
