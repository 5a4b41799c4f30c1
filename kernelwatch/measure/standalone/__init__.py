"""The process that runs benchmarks. It only measures; `measure.rounds.worker.Worker` drives it.

It is launched by path inside the measured environment, where kernelwatch is old or absent and Python may be
as old as 3.7. So it imports only the standard library, and asv_runner or pytest.
"""
