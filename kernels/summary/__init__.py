"""Scalar summaries in TensorFlow's format."""

from .encode import scalar_summary

__all__ = ["scalar_summary"]
