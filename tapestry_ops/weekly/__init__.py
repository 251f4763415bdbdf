"""The unattended Wednesday: run, schedule, alerts and sending."""
