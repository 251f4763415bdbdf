"""Feeds, the archive of releases, as-of views and screening."""
