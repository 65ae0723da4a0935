"""Runs WGSL compute shaders in headless Chromium's WebGPU, on its software adapter.

with chromium() as run_browser:
    results = run_browser(wgsl, buffers, groups)
"""

import base64
import contextlib
import functools
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Error, sync_playwright

from devtools.devices import arrays_like, dispatch_size, padded_bytes
from devtools.programs import ToolError, system_environment

_FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-quic"]
_READ_ONLY = re.compile(r"@binding\((\d+)\)[^;]*?\bvar<\s*storage\s*(?:,\s*read\s*)?>")


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(Path(__file__).with_suffix(".html").read_bytes())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def chromium():
    """Start the browser and give a function with the signature of `devices.run_wgpu`."""
    program = shutil.which("chromium")
    if not program:
        raise ToolError("Chromium is missing; `python3 dev.py test-platforms` installs it")
    with contextlib.ExitStack() as cleanup:
        # WebGPU exists only in a secure context, and localhost is one.
        server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Page))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(server.shutdown)
        launcher = cleanup.enter_context(sync_playwright()).chromium
        browser = launcher.launch(executable_path=program, args=_FLAGS, env=system_environment())
        cleanup.callback(browser.close)
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield functools.partial(_run, page)


def _run(page, wgsl, buffers, groups=1, *, uniform=(), entry="main"):
    kinds = {int(binding): "read-only-storage" for binding in _READ_ONLY.findall(wgsl)}
    kinds |= dict.fromkeys(uniform, "uniform")
    encoded = [
        {"data": base64.b64encode(padded_bytes(array)).decode(), "type": kinds.get(i, "storage")}
        for i, array in enumerate(buffers)
    ]
    job = {"code": wgsl, "entry": entry, "groups": list(dispatch_size(groups)), "buffers": encoded}
    try:
        results = page.evaluate("job => dispatch(job)", job)
    except Error as error:
        raise ToolError(f"Chromium: {error.message}") from None
    return arrays_like(buffers, [base64.b64decode(result) for result in results])
