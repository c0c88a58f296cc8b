"""What several test files share. A test file imports from here, and never from another test."""

from pathlib import Path

TESTS = Path(__file__).parent.parent
ROOT = TESTS.parent
