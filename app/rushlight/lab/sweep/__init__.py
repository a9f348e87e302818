"""Runs a suite of checks on many models. `running.run_sweep` is the way in."""
