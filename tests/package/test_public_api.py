"""The public names, signatures and flags. Run this file to list them afresh."""

import argparse
import ast
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import pytest

from skcpm._analysis.arguments import RatingArguments
from skcpm._cli.parser import build_parser

LISTING = Path(__file__).with_name("public_api.txt")
RELEASED = Path(__file__).with_name("stored") / "public_api-0.1.0.txt"
PACKAGES = "datasets exceptions metrics model_selection nn plot uncertainty"


def signature(function):
    whole = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty)
        for p in whole.parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(bare))


def ours(obj):
    return getattr(obj, "__module__", "").startswith("skcpm")


def class_lines(name, cls):
    # Dataclasses other than Displays are results: users do not build them.
    result = dataclasses.is_dataclass(cls) and not name.endswith("Display")
    built_by_users = ours(cls.__init__) and not result
    yield name + (signature(cls.__init__) if built_by_users else "")
    members = {key for base in cls.__mro__ if ours(base) for key in vars(base)}
    members |= set(getattr(cls, "__dataclass_fields__", ()))
    for key in sorted(members):
        # scikit-learn generates the set_*_request methods, and not alike in each release.
        if not (key.startswith("_") or key.endswith("_request")):
            member = getattr(cls, key, None)
            yield f"{name}.{key}" + (
                signature(member)
                if inspect.isroutine(member) and callable(member)
                else ""
            )


def public_api():
    for package in ["skcpm", *(f"skcpm.{name}" for name in PACKAGES.split())]:
        module = import_module(package)
        for key in module.__all__:
            obj, name = getattr(module, key), f"{package}.{key}"
            yield from (
                class_lines(name, obj)
                if inspect.isclass(obj)
                else [name + signature(obj)]
            )
    yield f"**layout: {', '.join(RatingArguments.__annotations__)}"
    (commands,) = (
        a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    for command, parser in commands.choices.items():
        for action in parser._actions:
            yield f"skcpm {command} {' '.join(action.option_strings) or action.dest}"


def test_the_public_api_is_as_listed():
    assert list(public_api()) == LISTING.read_text(encoding="utf-8").splitlines()


def parameters(line):
    """Return a line's positional parameters, all its defaults by name, and its ``**``."""
    args = ast.parse(f"def f{line[line.index('(') :]}: ...").body[0].args
    positional = [a.arg for a in args.posonlyargs + args.args]
    names = positional + [a.arg for a in args.kwonlyargs]
    defaults = args.defaults + args.kw_defaults
    defaults = [None] * (len(names) - len(defaults)) + defaults
    texts = [default and ast.unparse(default) for default in defaults]
    return positional, dict(zip(names, texts, strict=True)), bool(args.kwarg)


# The old defaults gave wrong results; docs/upgrading.md has the step.
CHANGED_DEFAULTS = {"cells='all'": "cells='auto'", "cluster='item'": "cluster='auto'"}
CHANGED_DEFAULTS["verbose=0"] = "verbose='auto'"  # A long fit seemed to hang.


def honours(new, old):
    """Tell whether every call that the line `old` allowed means the same under `new`."""
    for before, now in CHANGED_DEFAULTS.items():
        old = old.replace(before, now)
    if old.startswith("**"):
        return set(old.replace(",", "").split()) <= set(new.replace(",", "").split())
    if "(" not in old or "(" not in new:
        return new.startswith(old)
    old_order, old_defaults, old_open = parameters(old)
    order, defaults, is_open = parameters(new)
    return (
        order[: len(old_order)] == old_order
        and all(defaults.get(k, "") == v for k, v in old_defaults.items() if v)
        and old_defaults.keys() <= defaults.keys()
        and all(v or k in old_defaults for k, v in defaults.items())
        and is_open >= old_open
    )


def subject(line):
    return line.partition("(")[0].partition(":")[0]


def test_the_released_api_is_honoured():
    today = {subject(line): line for line in public_api()}
    released = RELEASED.read_text(encoding="utf-8").splitlines()
    broken = [old for old in released if not honours(today.get(subject(old), ""), old)]
    assert broken == []


@pytest.mark.parametrize(
    ("new", "honoured"),
    [
        ("f(a, b=1, d=3, *, e=4, c=2, **more)", True),
        ("f(a, d=3, b=1, *, c=2, **more)", False),
        ("f(a, b=0, *, c=2, **more)", False),
        ("f(a, b=1, *, c=2, d, **more)", False),
        ("f(a, b=1, *, c=2)", False),
        ("f(a, *, b=1, c=2, **more)", False),
        ("", False),
    ],
)
def test_a_break_would_be_noticed(new, honoured):
    assert honours(new, "f(a, b=1, *, c=2, **more)") == honoured


if __name__ == "__main__":
    LISTING.write_text("\n".join(public_api()) + "\n", encoding="utf-8")
