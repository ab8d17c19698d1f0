"""Whole jobs, as users ask for them: run, plan, export and submit."""
