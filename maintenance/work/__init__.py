"""Interventions, breakdowns and work orders."""
