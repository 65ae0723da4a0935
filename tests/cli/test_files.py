"""Where `lower` reads and writes."""

import os
import resource
import stat
from pathlib import Path

import pytest

import lowtide
from devtools.shaders import disassemble, validate
from tests.support.command import (
    LOWTIDE,
    contents,
    only_message,
    refusal,
    run,
    run_process,
    succeed,
)

LOWER = ("lower", "--target", "core32")


@pytest.fixture
def expected(module):
    return lowtide.lower(module, "core32")


def test_one_input_gives_one_file_and_no_chatter(put, module, expected):
    put("a.spv", module)
    assert run(*LOWER, "a.spv", "-o", "b.spv") == (0, b"", "")
    succeed(*LOWER, "a.spv", "-o", "a.spv")
    assert contents(Path()) == {"a.spv": expected, "b.spv": expected}


def test_standard_output_holds_only_the_module(module, expected):
    result = succeed(*LOWER, "-", "-o", "-", "--stats", stdin=module)
    assert result.data == expected
    assert "shared programs" in result.err


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_batch_keeps_names_and_goes_on_past_a_bad_input(put, source, module, expected, jobs):
    put("in/a.comp", source)
    put("in/bad.spv", module[:-4])
    put("in/deep/er/b.spv", module)
    put("in/done.spv", expected)
    put("in/notes.txt", "not a shader")
    put("other/c.spvasm", disassemble(module, "--raw-id"))
    result = run(*LOWER, "in", "other/c.spvasm", "-o", "new/out", "-j", jobs)
    message, summary = result.err.splitlines()
    assert result.status == 1
    assert message.startswith("in/bad.spv: function main: the module is truncated")
    assert summary == "3 lowered, 1 unchanged, 1 refused"
    written = contents(Path("new/out"))
    validate(written.pop("c.spvasm.spv"))
    assert written == dict.fromkeys(("a.comp.spv", "deep/er/b.spv", "done.spv"), expected)


def test_one_input_goes_into_a_folder_that_is_named_as_one(put, module):
    put("a.spv", module)
    succeed(*LOWER, "a.spv", "-o", "out/")
    succeed(*LOWER, "a.spv", "-o", "out")
    assert list(contents(Path("out"))) == ["a.spv"]


def test_a_walk_skips_the_output_and_links_back_up(put, module):
    put("in/sub/a.spv", module)
    Path("in/sub/up").symlink_to("..")
    for _ in range(2):
        assert succeed(*LOWER, "in", "-o", "in/out").err == "1 lowered, 0 unchanged, 0 refused\n"


@pytest.mark.parametrize("names", [("x/a.spv", "y/a.spv"), ("x/a.comp", "x/a.comp.spv")])
def test_inputs_that_would_share_an_output_are_both_refused(put, module, names):
    for name in (*names, "b.spv"):
        put(name, module)
    result = run(*LOWER, *names, "b.spv", "./b.spv", "-o", "out")
    *messages, summary = result.err.splitlines()
    assert (result.status, summary) == (1, "1 lowered, 0 unchanged, 2 refused")
    assert [message.partition(": it and ")[0] for message in messages] == list(names)
    assert list(contents(Path("out"))) == ["b.spv"]


def test_an_output_never_replaces_another_input(put, module):
    put("in/sub/a.spv", module)
    put("out/sub/a.spv", module)
    result = run(*LOWER, "in", "out/sub/a.spv", "-o", "out")
    assert result.status == 1 and "would replace another input" in result.err
    assert Path("out/sub/a.spv").read_bytes() == module


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.spv -o old.spv", "gone.spv: cannot read it: No such file or directory"),
        ("bad.spv -o old.spv", "bad.spv: header: the input is empty"),
        ("a.spv -o gone/b.spv", "gone/b.spv: cannot write it: No such file or directory"),
        ("a.spv -o old.spv/b.spv", "old.spv/b.spv: cannot write it: Not a directory"),
        ("a.spv bad.spv -o old.spv", "old.spv: this must be a folder, to hold several outputs"),
    ],
)
def test_a_refusal_changes_no_file(put, module, line, message):
    for name, data in ("a.spv", module), ("bad.spv", b""), ("old.spv", b"earlier"):
        put(name, data)
    before = contents(Path())
    assert refusal(*LOWER, *line.split()) == message
    assert contents(Path()) == before


def test_a_write_that_fails_halfway_leaves_the_earlier_output(put, module):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    put("a.spv", module)
    put("b.spv", b"earlier")
    command = (*LOWTIDE, *LOWER, "a.spv", "-o", "b.spv")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run_process(*command, preexec_fn=allow_only_small_files, env=environment)
    assert only_message(result) == "b.spv: cannot write it: File too large"
    assert contents(Path()) == {"a.spv": module, "b.spv": b"earlier"}


def test_a_closed_pipe_is_no_traceback(put, module):
    put("a.spv", module)
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        result = run_process(*LOWTIDE, *LOWER, "a.spv", "-o", "-", stdout=pipe)
        assert only_message(result) == "standard output: cannot write it: Broken pipe"
        assert run_process(*LOWTIDE, "targets", stdout=pipe) == (1, b"", "")


def test_a_link_or_a_pipe_is_written_through(put, module, expected):
    put("a.spv", module)
    Path("link.spv").symlink_to(put("real.spv", b"earlier"))
    succeed(*LOWER, "a.spv", "-o", "link.spv")
    assert Path("link.spv").is_symlink() and Path("real.spv").read_bytes() == expected
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        succeed(*LOWER, "a.spv", "-o", "pipe")
        assert pipe.read() == expected
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


def test_a_folder_without_shaders_is_refused(put):
    put("in/notes.txt", "")
    result = run(*LOWER, "in", "-o", "out")
    assert result.status == 1 and result.err.startswith("in: the folder has no .spv")


@pytest.mark.parametrize("stem", ["two words", "-dash", "größe 影", "a\nb", os.fsdecode(b"\xe9")])
def test_any_name_works(put, source, module, expected, stem):
    put(f"{stem}.comp", source)
    put(f"{stem}/{stem}.spv", module)
    put(f"{stem}.toml", succeed("targets", "core32").data)
    options = [f"--target={stem}.toml", f"--output={stem}.out"]
    succeed("lower", *options, "--", f"{stem}.comp", stem)
    names = f"{stem}.comp.spv", f"{stem}.spv"
    assert contents(Path(f"{stem}.out")) == dict.fromkeys(names, expected)
    refusal("lower", f"--target={stem}.toml", "-o", "b.spv", "--", f"{stem}.gone")
    put(f"{stem}.toml", "")
    refusal("targets", "--", f"{stem}.toml")
