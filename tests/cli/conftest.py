"""Each test runs in an empty folder of its own."""

from pathlib import Path

import pytest

from devtools.shaders import compile_glsl

_SOURCE = """#version 450
layout(binding = 0) buffer Data { uint a, b; };
void main() { a = a / b; }
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def source():
    """A shader with one division."""
    return _SOURCE


@pytest.fixture
def module(source):
    return compile_glsl(source)


@pytest.fixture
def put():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
