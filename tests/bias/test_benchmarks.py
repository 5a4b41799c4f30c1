import pytest

from benchmarks.bias import CORNERS, CornerAdd, CornerGrad


@pytest.mark.parametrize("corner", CORNERS)
@pytest.mark.parametrize(("benchmark", "op"), [(CornerAdd, "add"), (CornerGrad, "gradient")])
def test_a_corner_and_its_peers_are_right_and_a_wrong_answer_is_caught(benchmark, op, corner):
    case = benchmark()
    case.setup(corner)
    case.check_answer(corner)
    ((method, peers),) = case.peers.items()
    getattr(case, method)(corner)
    assert case.work(corner).items == CORNERS[corner].x().size
    peers["numpy"](corner)()

    right = getattr(case, op)
    setattr(
        case, op, lambda x, *bias, **options: right(x[::-1] if bias else x[: len(x) // 2], *bias, **options)
    )
    with pytest.raises(AssertionError):
        case.check_answer(corner)


@pytest.mark.parametrize("corner", CORNERS)
def test_pytorch_passes_the_same_checks(corner):
    pytest.importorskip("torch")
    assert CornerAdd.peers["time_allocating"]["pytorch"](corner)().shape == CORNERS[corner].shape
    assert CornerGrad.peers["time_gradient"]["pytorch"](corner)().shape == CORNERS[corner].bias().shape
