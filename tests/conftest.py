"""Makes the outside programs available to every test. Without them, the run fails."""

from devtools import programs

# At import, so that lavapipe's C++ runtime is loaded before numpy brings in the system's.
programs.activate()
