"""The choice of rules, and the templates that come of it."""
