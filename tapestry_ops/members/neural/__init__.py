"""Our network, with the nowcaster and the artificial reporting errors that it trains on."""

from tapestry_ops.members.neural.settings import NetworkRecipe

RECIPE = NetworkRecipe
