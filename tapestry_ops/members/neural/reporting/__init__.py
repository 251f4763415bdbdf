"""Artificial reporting errors, and the nowcasters that correct real ones."""
