"""Answering the usual requests straight from the pipe, with no Python objects."""
