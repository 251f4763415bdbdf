"""What the kinds `function`, `command` and `files` share: a team's own model, given and giving tables."""
