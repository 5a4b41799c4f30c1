"""The asv configuration that a project without one is given. Its commands are never used."""

from asv.config import Config

from ..projects.own import OwnProject


def configuration_for(own: OwnProject) -> Config:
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
            "results_dir": str(own.home / "results"),
            "html_dir": str(own.home / "html"),
            "default_benchmark_timeout": own.settings.timeout,
            "install_timeout": 3600,
            "kernelwatch": {"explain": own.settings.explain},
        }
    )
