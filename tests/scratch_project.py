"""A tiny asv project in a git repository of its own, for tests against real asv.

Its package, `toy`, is one file that is installed by copying, so a commit builds in a moment. All scratch
projects of a test run share one asv environment.
"""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]

TOY = """
import time

SECONDS = {seconds}
SIZE = {size}

def spin():
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        pass
"""

SUITE = """
import toy

class Spin:
    version = "1"
    setup_once = True
    rounds = 1
    repeat = 3
    warmup_time = 0

    def time_spin(self):
        toy.spin()

def track_size():
    return toy.SIZE

track_size.unit = "bytes"
"""

_INSTALL = (
    "import py_compile, shutil, sysconfig; py_compile.compile('toy.py', doraise=True); "
    "shutil.copy('toy.py', sysconfig.get_path('purelib'))"
)


def toy(seconds=0.001, size=100):
    """The source of toy.py, whose `spin()` takes `seconds`. With a syntax error there, the build fails."""
    return TOY.format(seconds=seconds, size=size)


class ScratchProject:
    """Starts with one commit: asv.conf.json, toy.py and benchmarks/suite.py."""

    def __init__(self, folder, env_dir, /, *, suite=SUITE, plugin=True, **conf):
        self.root = Path(folder, "project")
        self.home = Path(folder, "home")
        self.results = self.root / "results"
        self.html = self.root / "html"
        self.root.mkdir(parents=True)
        self.home.mkdir()
        self.environ = {
            **{name: value for name, value in os.environ.items() if not name.startswith("KERNELWATCH_")},
            "HOME": str(self.home),
            "PYTHONPATH": str(REPOSITORY),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "COLUMNS": "160",
            "OPENBLAS_NUM_THREADS": "1",  # or each command's idle threads spin for a moment
            "GIT_AUTHOR_NAME": "Test",
            "GIT_AUTHOR_EMAIL": "test@example.invalid",
            "GIT_COMMITTER_NAME": "Test",
            "GIT_COMMITTER_EMAIL": "test@example.invalid",
        }
        settings = {
            "version": 1,
            "project": "toy",
            "repo": ".",
            "branches": ["HEAD"],
            "plugins": [".kernelwatch.plugin"] if plugin else [],
            "environment_type": "virtualenv",
            "env_dir": str(env_dir),
            "build_command": [],
            "install_command": [f'python -c "{_INSTALL}"'],
            "uninstall_command": [],
            "build_cache_size": 1000,
            **conf,
        }
        self.git("init", "--quiet", "--initial-branch=main")
        files = {
            "asv.conf.json": json.dumps(settings, indent=2),
            ".gitignore": "__pycache__/\n/html/\n",
            "toy.py": toy(),
            "benchmarks/__init__.py": "",
            "benchmarks/suite.py": suite,
        }
        self.first = self.commit("Start", files)

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))

    def commit(self, subject="Change nothing", files=None):
        """Write and commit `files`, {path: text}, and nothing else. Returns the hash."""
        if files:
            self.write(files)
            self.git("add", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def git(self, *arguments):
        return self.run("git", *arguments).stdout.strip()

    def asv(self, *arguments, **options):
        return self.run(sys.executable, "-m", "asv", *arguments, **options)

    def kernelwatch(self, *arguments, **options):
        return self.run(sys.executable, "-m", "kernelwatch", *arguments, **options)

    def start(self, *command, env=None):
        """Start a command in the project with an empty home and no stdin; stderr joins stdout."""
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=self.root,
            env={**self.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *command, expect=0, env=None, timeout=300):
        """Run a command to its end, and check its exit status unless `expect` is None."""
        with self.start(*command, env=env) as process:
            try:
                output, _ = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert expect in (None, process.returncode), f"exit status {process.returncode}:\n{output}"
        return subprocess.CompletedProcess(command, process.returncode, output)


@pytest.fixture(scope="session")
def shared_env_dir(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "asv-env"


@pytest.fixture(scope="session")
def make_scratch(tmp_path_factory, shared_env_dir):
    """`make_scratch(suite=..., plugin=False, **asv_conf)` gives a new `ScratchProject`."""
    return lambda **options: ScratchProject(tmp_path_factory.mktemp("scratch"), shared_env_dir, **options)


@pytest.fixture
def scratch(make_scratch):
    return make_scratch()
