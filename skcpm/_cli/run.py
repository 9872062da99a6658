"""Run a command, and turn its outcome into output and an exit status."""

import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skcpm._cli.flags import as_flags
from skcpm._cli.parser import build_parser
from skcpm._messages import message_of
from skcpm.exceptions import CPMWarning

if TYPE_CHECKING:
    from skcpm._reports.base import Report


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``skcpm`` with the arguments `argv`, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A label may not fit the console.
            stream.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    try:
        with _stopping_on_sigterm():
            _run(args)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return _fail("interrupted.", status=130)
    except _Terminated:
        return _fail("terminated.", status=143)
    except BrokenExecutor:
        return _fail(
            "a worker was killed, perhaps for lack of memory. Try fewer --jobs."
        )
    except MemoryError:
        return _fail(
            "out of memory. Is the --rating column right? --where reads fewer rows."
        )
    except OSError as error:
        return _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error)
        )
    except (ValueError, ImportError) as error:
        return _fail(as_flags(message_of(error), args))
    return 0


class _Terminated(BaseException):
    """The process received SIGTERM."""


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, on which joblib ends its workers."""

    def stop(*_: object) -> None:
        raise _Terminated

    with ExitStack() as stack:
        with suppress(ValueError):  # Only the main thread can handle signals.
            usual = signal.signal(signal.SIGTERM, stop)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        yield


def _fail(message: str, status: int = 1) -> int:
    print(f"skcpm: error: {message}", file=sys.stderr)
    return status


def _run(args: Namespace) -> None:
    from skcpm._cli.outputs import check_outputs  # Late, so that --help is instant.

    check_outputs(args)
    report = _make_report(args)
    try:
        print(report.to_json() if args.json else report, flush=True)
        if args.details and not args.json:
            print(f"\n{report.details()}", flush=True)
    finally:
        if args.html is not None:
            _write_page(report, args.html, args.force)
        if args.table is not None:
            report.save(args.table, overwrite=args.force)
            print(f"Wrote {args.table}", file=sys.stderr)


def _make_report(args: Namespace) -> "Report":
    """Return the command's report, with every remark and warning made on the way."""
    from skcpm._analysis.results import distinct, findings_of
    from skcpm._cli import commands, inputs  # Late, so that --help is instant.
    from skcpm._cli.questions import describe_classes

    ratings = inputs.read_files(args)
    notes, doubts = (ratings.notes, ratings.warnings) if ratings else ((), ())
    classes = describe_classes(ratings) if ratings else []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CPMWarning)
        try:
            report = getattr(commands, args.command)(args, ratings)
        except ValueError:
            _print_warnings(doubts, args)  # One of them may be the cause.
            raise
    others = (message_of(w.message) for w in caught if w.category is not CPMWarning)
    _print_warnings(others, args)
    ours = (message_of(w.message) for w in caught if w.category is CPMWarning)
    findings = distinct(
        [
            *findings_of("file", "note", [*classes, *notes]),
            *findings_of("file", "warning", doubts),
            *report.findings,
            *findings_of("input", "warning", ours),
        ]
    )
    with_flags = (f._replace(text=as_flags(f.text, args)) for f in findings)
    return replace(report, findings=tuple(with_flags))


def _print_warnings(messages: Iterable[str], args: Namespace) -> None:
    for message in dict.fromkeys(messages):
        print(f"skcpm: warning: {as_flags(message, args)}", file=sys.stderr)


def _write_page(report: Any, path: Path, overwrite: bool) -> None:
    from skcpm.plot import save_html

    save_html(report, path, overwrite=overwrite)
    print(f"Wrote {path}", file=sys.stderr)
