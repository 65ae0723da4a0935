"""The passes that rewrite a module for a target."""
