"""Spell the options in a message as flags: ``labels=['a', 'b']`` as ``--labels a b``."""

import json
import re
from argparse import Namespace

from skcpm._messages import Either, Option, replace_options

# The Python arguments whose flag has another name.
_FLAG_OF = {"n_splits": "folds", "n_jobs": "jobs", "random_state": "seed"}
_FLAG_OF |= {"overwrite": "force"}
_FLAG_OF |= {f"{role}s": role for role in ("rater", "item", "group")}


def as_flags(message: str, args: Namespace) -> str:
    """Spell `message` for the command that parsed `args`."""
    return replace_options(message, lambda option: _spell(option, args))


def _spell(option: Option | Either, args: Namespace) -> str:
    if isinstance(option, Either):
        return as_flags(option.command, args)
    name, value = option.name, option.value
    if name == "from_counts" and value is True:
        name, value = "layout", "counts"
    name = _FLAG_OF.get(name, name.removesuffix("_column"))
    # A second file has flags of its own, such as --predictions-sheet.
    if f"{option.table}_{name}" in args:
        name = f"{option.table}_{name}"
    if name not in args:
        return str(option)
    flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
    if value is None or value is ... or isinstance(value, bool):
        return flag
    if option.name == "sheet":  # Its flag takes one value at a time.
        return " ".join(f"{flag} {word}" for word in _words(value))
    return " ".join([flag, *(_words(value) or ["(with no value)"])])


def _words(value: object) -> list[str]:
    if isinstance(value, dict):
        value = [
            f"{name}={one}"
            for name, v in value.items()
            for one in (v if isinstance(v, list) else [v])
        ]
    words = map(str, value if isinstance(value, list | tuple) else [value])
    plain = re.compile(r"[\w=/+-]+(\.\w+)*").fullmatch
    # Double quotes are the ones that cmd.exe shares with other shells.
    return [
        word if plain(word) else json.dumps(word, ensure_ascii=False) for word in words
    ]
