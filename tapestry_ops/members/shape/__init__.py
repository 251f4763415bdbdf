"""The shape network. It sees how a series is changing, so one fit serves any disease, signal and place."""

from tapestry_ops.members.shape.recipe import ShapeRecipe

RECIPE = ShapeRecipe
