"""A user's settings, paths and records."""
