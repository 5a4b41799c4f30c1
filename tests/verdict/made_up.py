from kernelwatch.model import BASE, HEAD, Measurement, Samples
from kernelwatch.verdict.turns import sample_change


def pair(base, head, error=0.001):
    return {BASE: Samples([base]), HEAD: Samples([head], sample_change(base, head), error)}


def measured(ratios, name="case", base=2.0, **fields):
    return Measurement(name, "1", rounds=[pair(base, base * ratio) for ratio in ratios], **fields)


def problems(base=None, head=None):
    return {side: problem for side, problem in [(BASE, base), (HEAD, head)] if problem}
