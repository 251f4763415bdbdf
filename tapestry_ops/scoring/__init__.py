"""Scoring finished forecasts, whoever made them: a frame, some files, or all that a hub holds."""
