"""A loaded program, its runner, sampling and the decode loop."""
