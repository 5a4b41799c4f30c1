"""The asv configuration that a project without one is given. Its commands are never used."""

from asv.config import Config

from ..projects.own import OwnProject
from ..projects.repositories import commit_url_of


def configuration_for(own: OwnProject, *, is_for_history: bool) -> Config:
    settings = own.settings
    # A comparison takes its threshold as an option, which the command line overrides.
    thresholds = {"": settings.threshold} if is_for_history and settings.threshold else {}
    return Config.from_json(
        {
            "project": own.name,
            "repo": str(own.repository),
            "repo_subdir": str(own.root.relative_to(own.repository)) if own.root != own.repository else "",
            "branches": ["HEAD"],
            "environment_type": "virtualenv",
            "pythons": [own.python],
            "benchmark_dir": str(own.suite.folder),
            "env_dir": str(own.home),
            "results_dir": str(own.results),
            "html_dir": str(own.root / "benchmark-site"),
            "show_commit_url": settings.commit_url
            or (is_for_history and commit_url_of(own.repository))
            or "",
            "regressions_thresholds": thresholds,
            "default_benchmark_timeout": settings.timeout,
            "install_timeout": 3600,
            "kernelwatch": {"explain": settings.explain, "pair_budget": settings.budget},
        }
    )
