"""The sum of doubles, compared with the solver's own in cases."""

from __future__ import annotations
