import subprocess

import pytest

from kernelwatch.asv_adapter.builds import BuildFailed, Builds, Source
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
    builds = [project.build(Source(commit)) for commit in (scratch.first, second)]
    assert [size_in(build, scratch.home) for build in builds] == [100, 200]
    assert {"python", "compiler", "asv_runner"} <= set(builds[0].versions)


def test_a_commit_is_built_once_until_the_compiler_flags_change(make_scratch, load, tmp_path, monkeypatch):
    count = tmp_path / "count"
    scratch = make_scratch(plugin=False, build_command=[f"""python -c "open('{count}', 'a').write('x')" """])
    load(scratch).build(Source(scratch.first))
    load(scratch).build(Source(scratch.first))
    assert count.read_text() == "x"
    monkeypatch.setenv("CXXFLAGS", "-O0")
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
    scratch = make_scratch(plugin=False)
    project = load(scratch)
    project.build(Source(scratch.first))
    monkeypatch.setattr("kernelwatch.asv_adapter.builds._MIN_KEPT", 2)
    builds = Builds(project.environment, project.repository, kept=2, is_told_commit=False)
    builds._root = tmp_path
    second, third = scratch.commit(), scratch.commit()
    for commit in (scratch.first, second, scratch.first, third):
        builds.get(Source(commit))
    assert {path.name for path in tmp_path.iterdir()} == {scratch.first, third}
