"""Loads the archives in tests/data."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"


def golden_cases(name):
    """{case: {field: array}} from tests/data/<name>.npz."""
    with np.load(DATA / f"{name}.npz", allow_pickle=False) as archive:
        cases = {str(case): {} for case in archive["cases"]}
        for key in archive.files:
            case, _, field = key.partition(".")
            if field:
                cases[case][field] = archive[key]
    return cases
