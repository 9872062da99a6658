"""The public names, signatures and flags. Run this file to list them afresh."""

import argparse
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

from skcpm._cli.parser import build_parser
from skcpm.metrics._arguments import RatingArguments

LISTING = Path(__file__).with_name("public_api.txt")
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
    # Dataclasses are results: functions return them, and users do not build them.
    built_by_users = ours(cls.__init__) and not dataclasses.is_dataclass(cls)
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


if __name__ == "__main__":
    LISTING.write_text("\n".join(public_api()) + "\n", encoding="utf-8")
