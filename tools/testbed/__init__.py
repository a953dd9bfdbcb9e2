"""Starts, feeds and questions real Prometheus and Sketchcar processes, for the demo and the end-to-end tests."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class TestbedError(Exception):
    """A server did not do what was asked of it. The message is meant for the user."""
