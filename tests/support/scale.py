"""Sizes for the tests that are too slow at full scale to run every time."""

import os


def scaled(usual, full):
    return full if os.environ.get("RIPPER_TEST_FULL") else usual
