"""Replays of past seasons, their scores, and the gate on switching ensemble."""
