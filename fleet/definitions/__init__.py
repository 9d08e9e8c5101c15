"""Machine types as data. Imports no Django, so the maths can use it in a notebook."""

from fleet.definitions.parsing import parse_definition
from fleet.definitions.schema import Bounds, Channel, Costs, Definition, Derived, Policy

__all__ = ["Bounds", "Channel", "Costs", "Definition", "Derived", "Policy", "parse_definition"]
