"""The forecast of one round, with its checks."""
