"""Forecasts from a user's own file: any weekly counts, rates or percentages, for any places."""
