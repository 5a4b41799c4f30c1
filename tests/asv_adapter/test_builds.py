import subprocess
import sys

import pytest

from kernelwatch.asv_adapter import builds
from kernelwatch.building.build import BuildFailed, Source
from kernelwatch.variables import variables_that_count
from tests.scratch_project import toy


def size_in(build, cwd):
    command = [build.python, "-c", "import toy; print(toy.SIZE)"]
    return int(subprocess.check_output(command, env=build.environ, cwd=cwd))


def test_commits_are_installed_side_by_side_and_never_the_working_tree(make_scratch, load, monkeypatch):
    scratch = make_scratch(plugin=False)
    second = scratch.commit("Grow", {"toy.py": toy(size=200)})
    scratch.write({"toy.py": toy(size=300)})
    monkeypatch.setenv("PYTHONPATH", str(scratch.root))
    project = load(scratch)
    both = [project.build(Source(commit)) for commit in (scratch.first, second)]
    assert [size_in(build, scratch.home) for build in both] == [100, 200]
    assert {"python", "compiler", "asv_runner"} <= set(both[0].versions)


def test_a_commit_is_built_once_for_each_set_of_variables(make_scratch, load, tmp_path, monkeypatch):
    count = tmp_path / "count"
    scratch = make_scratch(plugin=False, build_command=[f"""python -c "open('{count}', 'a').write('x')" """])
    load(scratch).build(Source(scratch.first))
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    load(scratch).build(Source(scratch.first))
    assert count.read_text() == "x"
    monkeypatch.setenv("DEBUG", "1")
    load(scratch).build(Source(scratch.first))
    assert count.read_text() == "xx"


def test_a_failed_build_gives_its_output(make_scratch, load):
    scratch = make_scratch(plugin=False)
    broken = scratch.commit("Break", {"toy.py": "def ("})
    with pytest.raises(BuildFailed, match="SyntaxError"):
        load(scratch).build(Source(broken))


def test_pip_installs_a_wheel_into_the_commits_own_environment(make_scratch, load):
    scratch = make_scratch(
        plugin=False,
        build_command=["python -m pip wheel --no-deps --no-build-isolation -w {build_cache_dir} {build_dir}"],
        install_command=["pip install --no-index --force-reinstall {wheel_file}"],
    )
    setup = "import setuptools; setuptools.setup(name='toy', version='1.5', py_modules=['toy'])"
    project = load(scratch)
    build = project.build(Source(scratch.commit("Package", {"setup.py": setup})))
    assert (size_in(build, scratch.home), build.versions["toy"]) == (100, "1.5")
    probe = "import importlib.util; print(importlib.util.find_spec('toy'))"
    assert project.environment.run(["-c", probe], cwd=scratch.home).strip() == "None"


def test_the_least_recently_used_builds_go(tmp_path, monkeypatch, make_scratch, load):
    scratch = make_scratch(plugin=False, build_cache_size=2)
    project = load(scratch)
    monkeypatch.setattr(builds, "_MIN_KEPT", 2)
    project._builds._root = tmp_path
    commits = scratch.first, scratch.commit(), scratch.first, scratch.commit()
    homes = [project.build(Source(commit)).installation.home for commit in commits]
    assert set(tmp_path.iterdir()) == {homes[0], homes[3]}


@pytest.mark.parametrize(
    "name",
    [
        "ASV_SKIP_SLOW",
        "INPUT_SIZE",
        "WINDOW_SIZE",
        "PROMPT_LENGTH",
        "TERMS",
        "CI",
        "CI_FAST",
        "PIP_NO_BINARY",
    ],
)
def test_a_variable_counts_unless_it_is_known_not_to_matter(name):
    assert list(variables_that_count({name: "1", "TERM": "xterm", "CI_JOB_ID": "1"})) == [name]


def test_a_build_that_installs_nothing_is_an_error(make_scratch, load):
    scratch = make_scratch(plugin=False, install_command=[])
    with pytest.raises(BuildFailed, match="installed nothing"):
        load(scratch).build(Source(scratch.first))


def test_whatever_a_command_writes_in_the_environment_is_that_builds_alone(make_scratch, load):
    """It writes into a file that is there, and has a script of the environment say which Python it runs."""
    write = "import pip, sys; open(pip.__file__, 'a').write('#{commit}'); open(sys.argv[1], 'w')"
    scratch = make_scratch(
        plugin=False,
        build_command=[f'python -c "{write}" {{env_dir}}/lib/{{commit}}'],
        install_command=["python -c \"import os; os.system('pip --version > {env_dir}/pip.txt')\""],
    )
    project, commits = load(scratch), [scratch.first, scratch.commit()]
    homes = [project.build(Source(commit)).installation.home for commit in commits]
    for home, own in zip([*homes, homes[0].parents[1]], [*commits, None], strict=True):
        (edited,) = home.glob("lib/*/site-packages/pip/__init__.py")
        assert [each for each in commits if each in edited.read_text()] == [own] * bool(own)
        assert [each for each in commits if (home / "lib" / each).exists()] == [own] * bool(own)
    assert all(str(home) in (home / "pip.txt").read_text() for home in homes)
    one, other = (next(home.glob("lib/*/site-packages/pip/__main__.py")) for home in homes)
    assert one.samefile(other)


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF")
@pytest.mark.parametrize(("flags", "sees_sources"), [("-g", False), ("-Wl,-rpath,{build_dir}", True)])
def test_a_library_counts_as_it_is_loaded_with_the_folder_that_it_names(
    make_scratch, load, flags, sees_sources
):
    compiling = f"cc -shared -fPIC {flags} wrap.c -o {{env_dir}}/lib/libwrap.so"
    scratch = make_scratch(plugin=False, build_command=[f'/bin/sh -c "{compiling}"'])
    commits = [
        scratch.commit("Add", {"wrap.c": "int wrap(void) { return 1; }", "core.c": "1"}),
        scratch.commit("Document", {"README.md": "Words."}),
        scratch.commit("Edit", {"core.c": "2"}),
    ]
    project = load(scratch)
    first, documented, edited = (project.build(Source(commit)).installation.digest for commit in commits)
    assert first == documented and (first != edited) == sees_sources


def test_uv_finds_the_environments_packages_in_the_builds_own(make_scratch, load):
    show = '/bin/sh -c "uv pip show --offline asv_runner > {env_dir}/shown.txt"'
    scratch = make_scratch(plugin=False, install_command=[show])
    home = load(scratch).build(Source(scratch.first)).installation.home
    assert f"Location: {home}/lib" in (home / "shown.txt").read_text()
