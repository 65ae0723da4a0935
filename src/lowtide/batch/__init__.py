"""Many files at once. Workers only compute: the process that the user started writes every file."""
