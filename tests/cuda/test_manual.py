import numpy as np

from kernels.summary import scalar_summary

from ..manual import examples_in


def test_the_example(cupy):
    (example,) = examples_in("docs/gpu")
    names = {}
    exec(example.replace("50, 64", "3, 2").replace("128", "8"), names)
    assert names["gradients"]["x"].get().shape == (3, 2, 8)
    squares = np.arange(10_000) ** 2
    assert cupy.concatenate(names["batches"]).tolist() == squares[squares % 7 == 2].tolist()


def test_summaries_take_device_values(cupy):
    values = np.float32([1.5, -2])
    assert scalar_summary(["a", "b"], cupy.asarray(values)) == scalar_summary(["a", "b"], values)
