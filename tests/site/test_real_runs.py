"""The site of results that `asv run` itself has stored."""

import re

from ..scratch_project import toy


def test_a_crash_on_import_has_its_reason_and_the_slowdown_of_its_mending_is_placed(visit, scratch):
    crashed = scratch.commit("Crash", {"toy.py": "raise ImportError('no luck')"})
    scratch.commit("Mend", {"toy.py": toy(size=200)})
    scratch.commit("Change nothing")
    scratch.asv("run", "--bench", "track_size", "ALL", expect=2)
    scratch.asv("publish")

    tab = visit(scratch.html)
    assert tab.texts("#changes .subject") == ["Mend", "Crash"]
    mended, failed = tab.texts("#changes [data-finding]")
    assert re.fullmatch(rf"slower 2.000 .* 100 B → 200 B, over 2 commits since {scratch.first[:8]}", mended)
    assert re.fullmatch("failed suite track_size .*ImportError: no luck.*", failed)
    assert tab.texts("#broken") == []
    assert "no luck" in tab.open(f"compare.html#head={crashed}").text("#cases .reason")
    assert tab.open(f"compare.html#base={scratch.first}").text("#counts") == "1 slower"
