"""The steps of action.yml. `plan` and `store` run without kernelwatch, and the others beside it."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import commits
import history
from comment import keep_comment
from planning import Plan, run_tool, set_outputs

SOURCE = Path(__file__).resolve().parents[2]
INSTALLED = ("tool/*.*", "kernelwatch/**/*")
SWITCH = ("true|false", "true or false")
REGRESSION, USAGE = 1, 2


def plan() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"kernelwatch needs Python 3.11, and this is {platform.python_version()}: set `python-version`"
        )
    given = {name: value for name, value in json.loads(os.environ["INPUTS"]).items() if name != "token"}
    inputs = {"history": "", "range": "", "fail-on": "", **given}
    _check(inputs)
    shard = inputs["shard"] and ".shard-" + inputs["shard"].replace("/", "-of-")
    artifact = f"kernelwatch-{inputs['name']}{'.history' * bool(inputs['history'])}{shard}"
    home = Path(os.environ["RUNNER_TEMP"], "kernelwatch")
    made = Plan(inputs, artifact, str(home / artifact))
    shutil.rmtree(made.folder, ignore_errors=True)
    made.result.mkdir(parents=True)
    files = sorted(path for pattern in INSTALLED for path in SOURCE.glob(pattern) if _is_source(path))
    tool = _digest(_platform(), *(path.read_bytes() for path in files))
    set_outputs(
        plan=made.save(),
        tool=home / f"tool-{tool}",
        tool_key=f"kernelwatch-tool-{tool}",
        needs_checkout=str(inputs["join"] == "false" and _needs_checkout(inputs)).lower(),
        needs_tool=str(made.history != ["store"]).lower(),
        compares=str(not made.history).lower(),
        builds=str("measure" in made.history if made.history else inputs["join"] == "false").lower(),
        downloads=_artifacts_to_download(made),
        **{stage: str(stage in made.history).lower() for stage in history.STAGES},
        site=made.site,
        artifact=artifact,
        result=made.result,
        shards=made.shards,
        json=made.file("json"),
        markdown=made.file("md"),
    )
    return 0


def fetch() -> int:
    """The only step with a token before the project's code has run."""
    made = Plan.load()
    _settle_commits(made)
    if made.history:
        history.look_up(made)
    return 0


def locate() -> int:
    """Says where the builds go and under which key they may be shared."""
    from kernelwatch.asv_adapter.machine import hardware
    from kernelwatch.cli import parse
    from kernelwatch.cli._project import load_project
    from kernelwatch.jobs.guard import exit_status

    made = Plan.load()
    _settle_commits(made)

    def name_cache() -> int:
        project = load_project(parse(["run", *made.measuring()] if made.history else made.comparing()))
        # A build may be tuned to the CPU, and asv's environments keep packages that are no longer wanted.
        same = (
            _platform(),
            hardware()["cpu"],
            vars(project.conf),
            made.inputs["arguments"],
            os.environ["TOOL"],
        )
        prefix = f"kernelwatch-builds-{_digest(*same)}-"
        set_outputs(builds=project.env_dir, key_prefix=prefix, key=prefix + "-".join(made.commits))
        return 0

    return exit_status(name_cache)


def compare() -> int:
    """Passes whatever the verdict, so that the steps that keep and show it still run."""
    made = Plan.load()
    if made.inputs["join"] == "true":
        arguments = ["report", *map(str, sorted(made.shards.glob("*.json")))]
        if len(arguments) == 1:
            sys.exit(f"no job of this run has left a shard with the name {made.inputs['name']}")
        arguments += [f"--fail-on={kinds}" for kinds in [made.inputs["fail-on"]] if kinds]
        shutil.copytree(made.shards, made.result, dirs_exist_ok=True)
    else:
        os.chdir(made.inputs["working-directory"])
        arguments = made.comparing()
    arguments += [f"--json={made.file('json')}", f"--markdown={made.file('md')}"]
    status = run_tool(*arguments)
    if not made.file("md").exists():
        made.file("md").write_text("### Benchmarks\n\nNothing was compared; the log says why.\n")
        status = status if status > USAGE else USAGE
    set_outputs(status=status)
    return 0


def report() -> int:
    made, status = Plan.load(), int(os.environ["STATUS"])
    text = made.file("md").read_text()
    if any(made.result.glob("flame-graphs/*")):
        text += f"\n[Flame graphs]({os.environ['ARTIFACT_URL']}) show where the time went.\n"
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a") as summary:
        summary.write(text)
    if os.environ["TOKEN"] and (pull := _event().get("pull_request")):
        keep_comment(pull["number"], made.artifact, text, os.environ["TOKEN"])
    return 0 if status == REGRESSION and made.inputs["fail-on-regression"] == "false" else status


def _artifacts_to_download(made: Plan) -> str:
    if made.history:
        return f"{made.artifact}*" if "store" in made.history and "measure" not in made.history else ""
    return f"{made.artifact}.shard-*" if made.inputs["join"] == "true" else ""


def _needs_checkout(inputs: dict[str, str]) -> bool:
    """A self-hosted runner keeps its workspace from job to job."""
    workspace = Path(os.environ["GITHUB_WORKSPACE"])
    if inputs["head"] != "HEAD" or not commits.is_of_another_commit(workspace, _event()):
        return not any(workspace.iterdir())
    if not commits.is_about_a_commit(_event()):
        sys.exit("the workspace holds another commit than this run's: check that out, or name one in `head`")
    return True


def _settle_commits(made: Plan) -> None:
    os.chdir(made.inputs["working-directory"])
    if not made.commits:
        base, head = made.inputs["base"], made.inputs["head"]
        made.commits = (
            [commits.tip_of_history(head)] if made.history else commits.to_compare(base, head, _event())
        )
    made.save()


def _check(inputs: dict[str, str]) -> None:
    forms = {
        **dict.fromkeys(("join", "fail-on-regression", "comment", "cache"), SWITCH),
        "name": (r"[A-Za-z0-9_.-]{1,100}", "letters, digits, dots, dashes and underscores"),
        "shard": (r"(\d+/\d+)?", "K/N, such as 2/4"),
        "history": (rf"(({'|'.join(history.STAGES)})\b[, ]*)*", f"some of {', '.join(history.STAGES)}"),
    }
    if inputs["history"]:
        forms |= {
            "branch": (r"\w[\w./-]*", "the name of a branch"),
            "minutes": (r"\d+(\.\d+)?", "a number"),
            "pages": SWITCH,
        }
    for name, (pattern, expected) in forms.items():
        if not re.fullmatch(pattern, inputs[name]):
            sys.exit(f"the input `{name}` is {inputs[name]!r}, and must be {expected}")
    if inputs["join"] == "true" and inputs["shard"]:
        sys.exit("`join` takes all the shards, so `shard` does not go with it")
    if inputs["history"] and _event().keys() & {"pull_request", "merge_group"}:
        sys.exit("a history is of commits that have landed, so `history` does not go with a pull request")
    for name in ("base", "threshold", "fail-on") if inputs["history"] else ("range",):
        if inputs[name]:
            sys.exit(f"the input `{name}` is only for a {'comparison' if inputs['history'] else '`history`'}")
    try:
        shlex.split(inputs["arguments"])
    except ValueError as error:
        sys.exit(f"the input `arguments` cannot be split into words: {error}")


def _is_source(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".pyc", ".so")


def _platform() -> tuple[object, ...]:
    """An environment holds its own path and its interpreter's."""
    python = os.path.realpath(sys.executable)
    return sys.version, python, platform.machine(), platform.libc_ver(), os.environ["RUNNER_TEMP"]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]


def _event() -> dict[str, Any]:
    return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())


if __name__ == "__main__":
    Path(os.environ["RUNNER_TEMP"], "kernelwatch").mkdir(parents=True, exist_ok=True)
    commits.trust_any_owner(Path(os.environ["RUNNER_TEMP"], "kernelwatch", "gitconfig"))
    steps = plan, fetch, locate, compare, report, history.measure, history.store, history.publish
    try:
        sys.exit({step.__name__: step for step in steps}[sys.argv[1]]())
    except subprocess.CalledProcessError as error:  # git has said why
        sys.exit(f"`{shlex.join(error.cmd)}` failed")
