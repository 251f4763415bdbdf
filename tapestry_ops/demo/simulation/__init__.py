"""A seeded, simulated hub for the demo and the tests. Its data are never evidence of accuracy."""

from tapestry_ops.demo.simulation.hub import SimulatedHub, simulate_hub

__all__ = ["SimulatedHub", "simulate_hub"]
