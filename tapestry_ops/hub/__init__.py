"""A hub's configuration and history; reading, writing and validating submissions."""
