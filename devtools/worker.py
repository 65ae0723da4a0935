"""A long-lived child process, for programs that are slow to start or may crash."""

import atexit
import contextlib
import json
import select
import subprocess

from devtools.programs import ROOT, ToolError

_PATIENCE_SECONDS = 120


class Worker:
    """Sends a line of JSON and reads one back: {"result": ...} or {"error": "..."}.

    The child starts on the first request, and again after a crash.
    """

    def __init__(self, name, command, environment):
        self.name = name
        self.command = [str(word) for word in command]
        self.environment = environment
        self.child = None
        atexit.register(self.stop)

    def ask(self, request):
        try:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.child = self.child or subprocess.Popen(
                self.command, cwd=ROOT, env=self.environment, **pipes
            )
            print(json.dumps(request), file=self.child.stdin, flush=True)
            ready, _, _ = select.select([self.child.stdout], [], [], _PATIENCE_SECONDS)
            line = self.child.stdout.readline() if ready else ""
        except OSError as error:
            self.stop()
            raise ToolError(f"{self.name}: {error}") from error
        if not line:
            self.stop()
            raise ToolError(f"{self.name} {'crashed' if ready else 'did not answer'}")
        reply = json.loads(line)
        if "error" in reply:
            raise ToolError(f"{self.name}: {reply['error']}")
        return reply["result"]

    def stop(self):
        child, self.child = self.child, None
        if child:
            with contextlib.suppress(BrokenPipeError), child:
                child.kill()
