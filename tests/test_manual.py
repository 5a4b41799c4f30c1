"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import argparse
import dataclasses
import json
import re
import shlex
import tomllib

import msgspec
import pytest
import yaml

from kernelwatch import cli
from kernelwatch.asv_adapter import configuration, machine
from kernelwatch.model import Cause, Explanation, Unmeasured
from kernelwatch.projects.settings import PyprojectSettings
from kernelwatch.report import as_json
from kernelwatch.site.pictures import Picture, declared_pictures
from kernelwatch.verdict import Comparison, Judgement, Verdict
from kernelwatch.verdict.costs import FirstCall, Import, Memory, Part
from kernelwatch.verdict.groups import Group

from .manual import blocks_in, commands_in, examples_in, text_of
from .python import ROOT

PAGES = ["README", "CHANGELOG", *sorted(f"docs/{path.stem}" for path in ROOT.glob("docs/*.md"))]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.mark.parametrize(
    "name", ["README", "docs/bias", "docs/lstm", "docs/data", "docs/summary", "docs/graph"]
)
def test_examples_run(name, tmp_path, monkeypatch):
    examples = examples_in(name)
    assert examples
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples:
        if "import torch" in example:
            pytest.importorskip("torch")
        exec(example, names)


def sections_of(path):
    """The text under each heading, by its anchor."""
    _, *parts = re.split(r"^#+ (.*)", path.read_text(), flags=re.MULTILINE)
    anchors = (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def links_in(text):
    return re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = ROOT / f"{name}.md"
    for path, anchor in links_in(text_of(name)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in sections_of(target)


def test_the_readme_lists_every_page():
    listed = {path.removesuffix(".md") for path, _ in links_in(text_of("README"))}
    assert set(PAGES) - listed == {"README"}


@pytest.mark.parametrize("name", [name for name in PAGES if commands_in(name)])
def test_commands_parse(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in commands_in(name):
        cli.parse(shlex.split(line)[1:])


def test_workflows_give_the_action_only_inputs_that_it_has():
    blocks = [yaml.safe_load(block) for name in PAGES for block in blocks_in(name, "yaml")]
    jobs = [
        job
        for each in blocks
        for job in ([{"steps": each}] if isinstance(each, list) else each["jobs"].values())
    ]
    given = {name for job in jobs for step in job["steps"] for name in step.get("with", {})}
    assert given and given <= ACTION["inputs"].keys()


def test_the_examples_of_settings_are_accepted():
    (toml,), (asv,) = blocks_in("docs/reference", "toml"), blocks_in("docs/reference", "json")
    assert (
        msgspec.convert(tomllib.loads(toml)["tool"]["kernelwatch"], PyprojectSettings) != PyprojectSettings()
    )
    settings = msgspec.convert(json.loads(f"{{{asv}}}")["kernelwatch"], configuration.AsvSettings)
    assert declared_pictures(settings.pictures)


REFERENCE = sections_of(ROOT / "docs" / "reference.md")
(COMMANDS,) = (
    action.choices for action in cli.build_parser()._actions if isinstance(action, argparse._SubParsersAction)
)


def options_of(parser):
    return {option for action in parser._actions for option in action.option_strings} - {"-h", "--help"}


def options_listed_under(anchor):
    first_cells = re.findall(r"^\|(.*?)\|", REFERENCE[anchor], re.MULTILINE)
    return set(re.findall(r"`(-[\w-]+)", "".join(first_cells)))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_each_option_of_a_command(command):
    """In the command's own table, or in one that it links to."""
    own, real = options_listed_under(command), options_of(COMMANDS[command])
    shared = (options_listed_under(anchor) for path, anchor in links_in(REFERENCE[command]) if not path)
    assert own <= real <= own.union(*shared)


def test_the_reference_has_no_option_that_is_gone():
    listed = set().union(*map(options_listed_under, REFERENCE))
    assert listed == set().union(*map(options_of, COMMANDS.values()))


def keys_of(*structs):
    return {field.encode_name for struct in structs for field in msgspec.structs.fields(struct)}


DOCUMENT = json.loads(as_json(Comparison("base", "head", "machine", [Judgement("case", Verdict.SAME)])))
NAMES = {
    "verdicts": {verdict.value for verdict in Verdict},
    "in-pyprojecttoml": keys_of(PyprojectSettings),
    "in-asvconfjson": keys_of(configuration.AsvSettings, configuration.FrontPage),
    "pictures": {field.name for field in dataclasses.fields(Picture)},
    "environment-variables": {machine.NAME_VARIABLE, configuration.BUDGET_VARIABLE},
    "the-github-action": {*ACTION["inputs"], *ACTION["outputs"]},
    "a-comparison": {
        *DOCUMENT,
        *DOCUMENT["cases"][0],
        *keys_of(Group, Import, Memory, FirstCall, Part, Unmeasured),
    },
    "an-explanation": keys_of(Explanation, Cause) - {"stacks"},  # those go only into the flame graph
}


@pytest.mark.parametrize("anchor", NAMES)
def test_the_reference_has_each_name(anchor):
    assert {name for name in NAMES[anchor] if f"`{name}`" not in REFERENCE[anchor]} == set()
