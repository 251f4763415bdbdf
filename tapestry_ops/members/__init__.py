"""The kinds of member that an ensemble can hold: one folder or file each."""
