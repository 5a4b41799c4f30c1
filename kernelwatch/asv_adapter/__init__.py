"""The only importer of asv: a project's configuration, commits, environments, builds and result files."""

from .versions import require_known_asv

require_known_asv()
