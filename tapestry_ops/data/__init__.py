"""Feeds, the archive of releases, and as-of views."""
