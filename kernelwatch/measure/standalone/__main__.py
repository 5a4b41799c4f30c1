"""Loads this folder as a package of its own, without putting its neighbours on the import path."""

import importlib
import importlib.util
import os
import sys

if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]
    name, start = "kernelwatch_worker", os.path.join(os.path.dirname(__file__), "__init__.py")
    spec = importlib.util.spec_from_file_location(name, start)
    assert spec
    sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{name}.server").main(int(sys.argv[1]))
