"""How well drift and repair cope with redesigns, with no model."""
