"""Runs the `.cu` sources on the host, under the real launch code. It is no backend, and is never timed.

devices.py   two devices, and which memory is whose
arrays.py    a stand-in for CuPy's arrays, in host memory
driver.py    a stand-in for its streams, graphs, modules and cuBLAS, and the `cupy` module made of both
build.py     compiles CUDA source with the host's C++ compiler, against device.h and ptx.h
fibers.cpp   runs a block's threads, switching between them at barriers and shuffles
"""
