"""Unicode data and algorithms, at the versions that the reference uses."""
