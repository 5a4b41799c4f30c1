import base64
import functools
import http.server
import json
import re
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from ..scratch_project import REPOSITORY, toy
from .composite import Job

MARKUP = "@all <b>$(touch x)</b> | `y`"
SUITE = f"""
import toy

def track_size(name):
    return toy.SIZE if name != "steady" else 1

track_size.params = ["steady", {MARKUP!r}]
"""


class Api(http.server.BaseHTTPRequestHandler):
    """The comments of pull request 7, for a workflow's own token."""

    def do_GET(self):
        if self.path == "/user":
            return self.answer(403, {})
        assert self.path.startswith("/repos/owner/toy/issues/7/comments?")
        query = {name: int(value) for name, (value,) in parse_qs(urlsplit(self.path).query).items()}
        self.answer(200, self.server.comments[(query["page"] - 1) * query["per_page"] :][: query["per_page"]])

    def do_POST(self):
        assert self.path == "/repos/owner/toy/issues/7/comments"
        comments = self.server.comments
        if (body := self.body()) is not None:
            comments.append({"id": len(comments), "user": {"login": "actions", "type": "Bot"}, **body})
            self.answer(201, {})

    def do_PATCH(self):
        if (body := self.body()) is not None:
            self.server.comments[int(self.path.removeprefix("/repos/owner/toy/issues/comments/"))] |= body
            self.answer(200, {})

    def body(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        return body if self.headers["Authorization"] == "Bearer secret" else self.answer(403, {})

    def answer(self, status, value):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.fixture
def api():
    with http.server.HTTPServer(("127.0.0.1", 0), Api) as server:
        server.comments, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def project(make_scratch):
    """A pull request that makes a value worse, and its merge into a target that has moved on."""
    project = make_scratch(suite=SUITE)
    project.environ["no_proxy"] = "127.0.0.1"
    project.git("switch", "--quiet", "--create", "feature")
    project.commit("Grow", {"toy.py": toy(size=200)})
    project.proposed = project.commit("Tidy")
    project.git("switch", "--quiet", "main")
    project.target = project.commit("Move on")
    project.git("switch", "--quiet", "--detach")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "feature")
    project.git("update-ref", "refs/pull/7/merge", "HEAD")
    project.merge = project.git("rev-parse", "HEAD")
    sides = {"base": {"sha": project.target}, "head": {"sha": project.proposed}}
    project.event = {"pull_request": {"number": 7, **sides}}
    return project


def job_of(project, api=""):
    return Job(project, project.event, "refs/pull/7/merge", api)


def test_shards_join_into_one_table_one_comment_and_one_status(project, api, shared_env_dir):
    first, second, last = (job_of(project, api.url) for _ in range(3))
    first.check_out(depth=1)
    assert first.run(shard="1/2", fail_on_regression="false") == 0, first.log
    assert first.values["steps.compare.outputs.status"] == "1" and first.caches == [shared_env_dir]
    assert f"`{project.target[:8]}` → `{project.merge[:8]}`" in first.summary
    assert "`` suite.track_size('@all <b>$(touch x)</b> \\| `y`') ``" in first.summary
    assert re.search(rf"::stop-commands::(\w+)\n.*{re.escape(MARKUP)}.*\n::\1::", first.log, re.DOTALL)
    assert not api.comments

    forged = {"body": "<!-- kernelwatch-benchmarks -->\nFine", "user": {"login": "guest", "type": "User"}}
    api.comments += [{"id": number, **forged} for number in range(100)]
    assert last.run(join="true", comment="true") == 2
    assert "shard 2/2 is missing" in last.log and "Nothing was compared" in api.comments[100]["body"]

    assert second.run(shard="2/2", comment="true", token="read-only") == 0, second.log
    assert "::notice::No comment was written" in second.log
    assert last.run(join="true", comment="true") == 1
    assert "1 slower, 1 same" in last.summary
    assert [each["body"] == forged["body"] for each in api.comments] == [True] * 100 + [False]
    assert "1 slower, 1 same" in api.comments[100]["body"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"shard": "$(id)"}, "must be K/N"),
        ({"comment": "yes"}, "must be true or false"),
        ({"name": "../x"}, "must be letters"),
        ({"arguments": "'"}, "cannot be split"),
        ({"join": "true"}, "no job of this run has left a shard"),
        ({"threshold": "5; touch x"}, "is not a fraction"),
    ],
)
def test_a_wrong_input_is_named(project, inputs, message):
    job = job_of(project)
    assert job.run(**{"name": "other", **inputs}) != 0
    assert message in job.log


def test_a_self_hosted_runner_with_an_old_workspace_and_another_owner(project):
    job = Job(project, {"before": project.first}, "feature")
    job.check_out(ref=project.first)
    job.environ["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    assert job.run(name="kept", python_version="3.11", arguments="--no-explain") == 1, job.log
    assert f"`{project.first[:8]}` → `{project.proposed[:8]}`" in job.summary


def test_a_later_commit_is_another_unless_the_workflow_has_made_it(project, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / ".github" / "scripts")
    from commits import is_of_another_commit

    job = Job(project, {}, "feature")
    job.check_out(depth=0)
    monkeypatch.setenv("GITHUB_SHA", project.first)
    assert is_of_another_commit(job.runner.root, {})
    monkeypatch.setenv("GITHUB_SHA", project.proposed)
    job.runner.git("commit", "--allow-empty", "--message=Pin")
    assert not is_of_another_commit(job.runner.root, {})


def test_a_scheduled_run_refuses_an_old_workspace(project):
    job = Job(project, {"schedule": "0 0 * * *"}, "feature")
    job.check_out(ref=project.first)
    assert job.run() and "another commit than this run's" in job.log


class PrivateRepository(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"x-access-token:secret").decode():
            return super().do_GET()
        self.send_error(404)


def test_the_commit_that_a_force_push_replaced_is_fetched_with_the_token(project, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / ".github" / "scripts")
    from commits import to_compare

    job = Job(project, {}, "main")
    job.check_out(depth=0)
    project.git("update-server-info")
    handler = functools.partial(PrivateRepository, directory=project.root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        job.runner.git("remote", "set-url", "origin", f"{url}/.git")
        monkeypatch.chdir(job.runner.root)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GITHUB_SERVER_URL", url)
        with pytest.raises(SystemExit, match="cannot be fetched"):
            to_compare("", "HEAD", {"before": project.proposed})
        monkeypatch.setenv("FETCH_TOKEN", "secret")
        assert to_compare("", "HEAD", {"before": project.proposed}) == [project.proposed, project.target]
        server.shutdown()
    assert "Basic" not in (job.runner.root / ".git" / "config").read_text()


def test_the_event_decides_the_base(project, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / ".github" / "scripts")
    from commits import to_compare

    def compared(ref, event, base=""):
        job = Job(project, event, ref)
        job.check_out(depth=1)
        monkeypatch.chdir(job.runner.root)
        return to_compare(base, "HEAD", event)

    assert compared("feature", project.event) == [project.first, project.proposed]
    assert compared("feature", project.event, base="main") == [project.target, project.proposed]
    assert compared("feature", {"before": project.first}) == [project.first, project.proposed]
    assert compared("main", {"before": "0" * 40}) == [project.first, project.target]
    new_branch = {"before": "0" * 40, "repository": {"default_branch": "main"}}
    assert compared("feature", new_branch) == [project.first, project.proposed]
    assert compared("main", new_branch) == [project.first, project.target]
    assert compared("feature", {"merge_group": {"base_sha": project.target}})[0] == project.target
    with pytest.raises(SystemExit, match="the checkout is not the pull request"):
        compared("main", project.event)
    with pytest.raises(SystemExit, match="there is no commit 'nonesuch'"):
        compared("main", {}, base="nonesuch")
