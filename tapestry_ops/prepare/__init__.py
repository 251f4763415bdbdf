"""From reports to a member's inputs: corrections, screening, late weeks and the chain ladder."""
