"""What becomes of real shaders: `python -m devtools.survey [NAME...]` counts the verdicts.

A verdict is a short line. One that starts with `WRONG` is a fault in lowtide. The tests ask for the
verdicts of a sample.
"""

import functools
import re
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import lowtide
from devtools import corpora, programs
from devtools.devices import load_wgpu, run_lavapipe, run_wgpu
from devtools.programs import ToolError
from devtools.shaders import disassemble, validate
from lowtide.errors import UnsupportedError

DIVISIONS = "udiv@32,idiv@32,umod@32,irem@32,imod@32"
_INTERFACE = re.compile(
    r"OpEntryPoint .*|OpExecutionMode.*|Op\w*Decorate .* (?:Binding|DescriptorSet|SpecId|Offset|"
    r"ArrayStride|Location|BuiltIn) .*"
)
# What keeps a module off WebGPU whatever its arithmetic.
_BEYOND_WEBGPU = {
    "cooperative matrices": "OpCapability Cooperative",
    "buffer addresses": "OpCapability PhysicalStorageBufferAddresses",
    "subgroups": "OpCapability GroupNonUniform",
}


class _Verdict(Exception):
    """Ends a judgement early."""


def _judgement(judge):
    @functools.wraps(judge)
    def verdict(subject):
        try:
            return judge(subject)
        except _Verdict as early:
            return str(early)

    return verdict


def _complaint(spirv):
    try:
        validate(spirv, "--allow-localsizeid", scalar_block_layout=True)
    except ToolError as error:
        return str(error)
    return ""


def _lowered(spirv, target=None, **options):
    try:
        with warnings.catch_warnings(action="ignore", category=lowtide.LowtideWarning):
            output = lowtide.lower(spirv, target, **options)
    except UnsupportedError as error:
        raise _Verdict(f"refused: {re.sub(r'%[0-9]+', '%n', error.cause)}") from None
    if complaint := _complaint(output):
        raise _Verdict("left out: invalid before" if _complaint(spirv) else f"WRONG: {complaint}")
    return output


def _text(spirv):
    return disassemble(spirv, "--raw-id", "--no-indent")


def _lowered_to_words(spirv):
    output = _lowered(spirv, "core32")
    if left := re.search(r"OpType(Int|Float) (8|16|64)\b", _text(output)):
        raise _Verdict(f"WRONG, {left[0]} is left")
    return output


def _refusal_of_wgpu(spirv):
    try:
        load_wgpu(spirv)
    except ToolError as error:
        return " ".join(str(error).split())[-200:]
    return ""


@_judgement
def without_division(path):
    spirv = path.read_bytes()
    before, after = _text(spirv), _text(_lowered(spirv, lower=DIVISIONS))
    if _INTERFACE.findall(before) != _INTERFACE.findall(after):
        return "WRONG, the interface changed"
    words = "|".join(re.findall(r"(%\d+) = OpTypeInt 32", after)) or "none"
    words = "|".join([words, *re.findall(rf"(%\d+) = OpTypeVector (?:{words}) ", after)])
    left = re.search(rf"= Op(UDiv|SDiv|UMod|SRem|SMod) ({words}) ", after)
    return f"WRONG, {left[1]} is left" if left else "valid"


@_judgement
def for_core32(path):
    _lowered_to_words(path.read_bytes())
    return "valid"


@_judgement
def for_android(path):
    output = _lowered(path.read_bytes(), "android")
    return "valid" if output[5] <= 3 else "WRONG, newer than SPIR-V 1.3"


@_judgement
def for_wgpu(path):
    spirv = path.read_bytes()
    text = _text(spirv)
    for feature, word in _BEYOND_WEBGPU.items():
        if word in text:
            return f"left out: it uses {feature}"
    output = _lowered(spirv, "webgpu", spec="defaults", push_constants=(1, 0))
    refusal = _refusal_of_wgpu(output)
    return f"does not load: {refusal}" if refusal else "loads"


@_judgement
def passes_on_core32(test):
    is_right = test.passes(_lowered_to_words(test.spirv), run_lavapipe)
    return "passes" if is_right else "WRONG, fails"


@_judgement
def passes_on_wgpu(test):
    before = "did not load before" if _refusal_of_wgpu(test.spirv) else "loaded before"
    output = _lowered(test.spirv, "webgpu")
    if refusal := _refusal_of_wgpu(output):
        return f"WRONG, {before}, does not load: {refusal}"
    return f"passes, {before}" if test.passes(output, run_wgpu) else "WRONG, fails"


SURVEYS = {
    "ggml-division": (corpora.ggml, without_division),
    "ggml-core32": (corpora.ggml, for_core32),
    "ggml-android": (corpora.ggml, for_android),
    "ggml-webgpu": (corpora.ggml, for_wgpu),
    "piglit-core32": (corpora.piglit, passes_on_core32),
    "piglit-webgpu": (corpora.piglit, passes_on_wgpu),
    "piglit-graphics": (corpora.piglit_graphics, for_core32),
}


def main(names):
    programs.activate()
    is_wrong = False
    for name in names or SURVEYS:
        corpus, judge = SURVEYS[name]
        subjects = corpus()
        with ProcessPoolExecutor(2) as pool:
            verdicts = list(pool.map(judge, subjects, chunksize=8))
        examples = dict(zip(verdicts, subjects, strict=True))
        print(f"{name}: {len(subjects)} modules")
        for verdict, count in Counter(verdicts).most_common():
            print(f"{count:6}  {verdict}  (such as {examples[verdict].name})", flush=True)
        is_wrong |= any(verdict.startswith("WRONG") for verdict in verdicts)
    return is_wrong


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
