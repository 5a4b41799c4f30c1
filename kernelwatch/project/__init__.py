"""An asv project: its configuration, commits, environment and builds, and the machine it is measured on."""

from .builds import Build, BuildFailed
from .machine import Machine, this_machine
from .project import Project

__all__ = ["Build", "BuildFailed", "Machine", "Project", "this_machine"]
