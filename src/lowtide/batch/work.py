"""What is done for one input, in whichever process or machine does it."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, NamedTuple

from lowtide.batch.tasks import Task
from lowtide.driver import Lowered, lower_bytes
from lowtide.errors import LimitError, LowtideError
from lowtide.files import shown
from lowtide.spirv.sources import Loaded, SourceSettings, load
from lowtide.target.options import Options

if TYPE_CHECKING:
    from lowtide.stats import Figures


class Done(NamedTuple):
    lowered: Lowered
    is_changed: bool
    dependencies: list[str]
    figures: tuple[Figures, Figures] | None


Outcome = Done | LowtideError
Outcomes = Generator[tuple[Task, Outcome], None, None]


class Work(NamedTuple):
    options: Options
    sources: SourceSettings
    measures: bool = False

    def load(self, path: str) -> Loaded | LowtideError:
        try:
            return load(path, self.sources)
        except LowtideError as error:
            return error

    def lower(self, path: str, loaded: Loaded | LowtideError) -> Outcome:
        """This reads no file, so another machine can do it."""
        if isinstance(loaded, LowtideError):
            return loaded
        try:
            lowered, figures = lower_bytes(loaded.spirv, self.options), None
            if self.measures:
                from lowtide.stats import measure

                figures = measure(loaded.spirv), measure(lowered.spirv)
        except LowtideError as error:
            error.file = error.file or shown(path)
            return error.with_traceback(None)
        except MemoryError:
            return LimitError("", "there is not enough memory to lower it", shown(path))
        except Exception as error:  # Even a bug in lowtide must not stop the rest of a batch.
            return LowtideError("", f"lowtide failed, which is a bug: {error!r}", shown(path))
        lowered.notes[:0] = loaded.notes
        return Done(lowered, lowered.spirv != loaded.spirv, loaded.dependencies, figures)

    def do(self, path: str) -> Outcome:
        return self.lower(path, self.load(path))
