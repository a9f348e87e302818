"""Measuring and inspecting models."""
