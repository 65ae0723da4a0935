"""What a target has: its profile, and the options that change it."""
