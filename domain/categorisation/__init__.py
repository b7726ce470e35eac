"""Gives each customer transaction a merchant and a category. `matching`, `features` and `model` need the extra."""
