"""The package's own exceptions."""


class BackendUnavailable(RuntimeError):
    """The backend that was asked for cannot run here; the message says why."""

    __module__ = "kernels"
