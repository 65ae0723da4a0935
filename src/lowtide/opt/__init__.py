"""The little optimisation that lowering needs: finding constants, and deleting dead code."""
