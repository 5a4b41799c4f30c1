"""What must hold on every backend and variant."""

import numpy as np
import pytest

from .cases import assert_matches, clipping, expected, random_case


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_all_options_together(runner, kind, dtype):
    params, case = random_case(steps=5, batch=4, units=19, dtype=dtype, bidirectional=True, **kind)
    case["lengths"] = [2, 5, 0, 4]
    net, wanted = runner.network(params, **clipping(kind, 0.5)), expected(params, case, **clipping(kind, 0.5))
    assert_matches(runner.train(net, case), wanted)
    assert_matches(runner.infer(net, case), wanted)
    assert_matches(runner.infer(net.freeze(), case), wanted)


def test_gradients_match_finite_differences(runner, kind):
    params, case = random_case(steps=3, inputs=2, units=3, dtype="float64", bidirectional=True, **kind)
    case["lengths"] = [3, 0, 2]
    values = params | {name: case[name] for name in ("x", "h0", "c0") if name in case}

    def loss(changed):
        net = runner.network({name: changed[name] for name in params}, **clipping(kind, 0.4))
        return sum((out * case[f"d{name}"]).sum() for name, out in runner.infer(net, case | changed).items())

    results = runner.train(runner.network(params, **clipping(kind, 0.4)), case)
    assert "c0" not in case or (np.abs(results["cn"]) == 0.4).any()
    rng = np.random.default_rng(0)
    for name, value in values.items():
        nudge = 1e-6 * rng.standard_normal(value.shape)
        change = (loss(values | {name: value + nudge}) - loss(values | {name: value - nudge})) / 2
        assert (results[f"d{name}"] * nudge).sum() == pytest.approx(change, rel=1e-6, abs=1e-14), name


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1e4, 1e30])
def test_saturated_gates_stay_finite(runner, kind, dtype, scale):
    params, case = random_case(dtype=dtype, **kind)
    params = {name: np.sign(a) * scale if name.startswith("bias_ih") else a for name, a in params.items()}
    assert_matches(runner.train(runner.network(params), case), expected(params, case))


@pytest.mark.parametrize("cell_clip", [None, 0.5])
def test_nan_reaches_the_rest_of_its_row_only(runner, cell_clip):
    params, case = random_case()
    case["x"][2, 1, 0] = np.nan
    results = runner.train(runner.network(params, cell_clip=cell_clip), case)
    poisoned = np.zeros(results["y"].shape, bool)
    poisoned[2:, 1] = True
    np.testing.assert_array_equal(np.isnan(results["y"]), poisoned)
    assert np.isnan(results["cn"][:, 1]).all()
    assert np.isnan(results["dx"][:, 1]).all()
    assert np.isfinite(results["dx"][:, [0, 2]]).all()
    assert np.isnan(results["dweight_hh_l0"]).all()


def test_padding_never_leaks(runner, kind):
    params, case = random_case(steps=5, batch=4, bidirectional=True, **kind)
    case["lengths"] = np.array([3, 0, 4, 1])
    wanted = expected(params, case)
    padding = np.arange(5)[:, None] >= case["lengths"]
    case["x"][padding] = case["dy"][padding] = np.nan
    results = runner.train(runner.network(params), case)
    assert_matches(results, wanted)
    assert not results["y"][padding].any()
    assert not results["dx"][padding].any()


def test_an_empty_row_keeps_its_state_to_itself(runner, kind):
    params, case = random_case(bidirectional=True, **kind)
    case["lengths"] = [4, 0, 2]
    wanted = expected(params, case)
    for name in case.keys() & {"h0", "c0", "dhn", "dcn"}:
        case[name][:, 1] = np.nan
    results = runner.train(runner.network(params), case)
    for name in results.keys() & {"hn", "cn", "dh0", "dc0"}:
        assert np.isnan(results[name][:, 1]).all()
        results[name][:, 1] = wanted[name][:, 1]
    assert_matches(results, wanted)


@pytest.mark.parametrize(("steps", "batch", "lengths"), [(0, 3, None), (4, 0, []), (4, 2, [0, 0])])
def test_no_steps_pass_the_state_through(runner, kind, steps, batch, lengths):
    params, case = random_case(steps=steps, batch=batch, bidirectional=True, **kind)
    results = runner.train(runner.network(params), case | {"lengths": lengths})
    for result, source in {"hn": "h0", "cn": "c0", "dh0": "dhn", "dc0": "dcn"}.items():
        np.testing.assert_equal(results.pop(result, None), case.get(source))
    assert results["y"].shape == case["dy"].shape
    assert not any(value.any() for value in results.values())


def test_single_steps_chain_into_the_sequence(runner):
    params, case = random_case()
    net, state, ys = runner.network(params), case, []
    for x in case["x"]:
        results = runner.infer(net, {"x": x[None], "h0": state["h0"], "c0": state["c0"]})
        state = {"h0": results["hn"], "c0": results["cn"]}
        ys.append(results["y"])
    assert_matches(results | {"y": np.concatenate(ys)}, expected(params, case))


def test_what_is_left_out_is_zero(runner, kind):
    params, case = random_case(**kind)
    case |= {name: np.zeros_like(case[name]) for name in case.keys() - {"x", "dy"}}
    _, backward = runner.network(params).vjp(runner.put(case["x"]))
    gradients = {f"d{name}": runner.get(value) for name, value in backward(runner.put(case["dy"])).items()}
    assert_matches(gradients, expected(params, case))


def test_an_update_in_place_counts_in_the_next_call(runner):
    params, case = random_case()
    net = runner.network(params)
    runner.train(net, case)
    for value in net.params.values():
        value *= 0.5
    assert_matches(runner.train(net, case), expected({name: a * 0.5 for name, a in params.items()}, case))


MATRICES = ("weight_ih", "weight_hh", "weight_hr")


def test_changed_weights_never_give_a_wrong_gradient(runner, kind):
    params, case = random_case(**kind)
    wanted, net = expected(params, case), runner.network(params)
    _, backward = net.vjp(runner.put(case["x"]), runner.state(case))
    for array in net.params.values():
        array.fill(3)
    if (net.variant, net.backend) == ("fused", "native"):
        with pytest.raises(RuntimeError, match="changed in place between vjp and backward"):
            runner.gradients(backward, case)
    else:
        assert_matches(runner.gradients(backward, case), wanted)


def test_backward_passes_may_come_late_and_twice_after_all_else_has_changed(runner, kind):
    params, first = random_case(bidirectional=True, **kind)
    cases = [first, random_case(seed=7, bidirectional=True, **kind)[1] | {"lengths": np.array([1, 4, 2])}]
    wanted = [expected(params, case) for case in cases]
    net, passes, arrays = runner.network(params), [], []
    for case in cases:
        x, initial = runner.put(case["x"]), runner.state(case)
        (y, final), backward = net.vjp(x, initial, case.get("lengths"))
        passes.append(backward)
        arrays += [x, y, *initial, *final] if "c0" in case else [x, y, initial, final]
    for array in [
        *arrays,
        *(net.params[name] for name in params if name[:9] not in MATRICES),
        cases[1]["lengths"],
    ]:
        array.fill(3)
    for k in (0, 1, 0):
        gradients = passes[k](*(runner.put(cases[k][name]) for name in ("dy", "dhn", "dcn") if name in first))
        assert_matches({f"d{name}": runner.get(value) for name, value in gradients.items()}, wanted[k])
        for gradient in gradients.values():
            gradient.fill(3)
