"""The cases that `compare_releases.py` runs, and the code that runs and compares them."""
