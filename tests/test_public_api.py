"""Whatever is public keeps working: public_api.txt lists it, and only ever gains."""

import ast
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import wavesim
from scripts import public_api, reference_pages

PINNED = Path(__file__).with_name("public_api.txt").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def current():
    return public_api.pinned_lines()


def parameters(signature):
    """The default (None if it has none) by position or keyword, with the name if callers see it."""
    args = ast.parse(f"def f{signature}: ...").body[0].args
    positional = [*(None for _ in args.posonlyargs), *(arg.arg for arg in args.args)]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
    found = dict(zip(enumerate(positional), defaults, strict=True))
    found |= {arg.arg: x for arg, x in zip(args.kwonlyargs, args.kw_defaults, strict=True)}
    found |= {stars: ast.Tuple([]) for stars, x in (("*", args.vararg), ("**", args.kwarg)) if x}
    return {key: default and ast.unparse(default) for key, default in found.items()}


def takes_every_call(new, old):
    new, old = parameters(new), parameters(old)
    kept = all(key in new and default in (None, new[key]) for key, default in old.items())
    return kept and all(new[key] is not None for key in new.keys() - old.keys())


def signatures(lines):
    split = (line.partition("(") for line in lines)
    return {name: bracket + rest for name, bracket, rest in split}


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a=0, b=1, *, d=3, c=2)", True),
        ("(a, b=1, *, c=2, d)", False),
        ("(a, b=1, *, c=3)", False),
        ("(a, b=1)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, d=3, b=1, *, c=2)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, b, *, c=2)", False),
    ],
)
def test_a_signature_is_compatible_only_if_it_takes_every_old_call(new, is_compatible):
    assert takes_every_call(new, "(a, b=1, *, c=2)") == is_compatible


def test_no_public_name_is_removed_or_changed_incompatibly(current):
    now, broken = signatures(current), []
    for name, old in signatures(PINNED).items():
        new = now.get(name)
        if new is None or not (takes_every_call(new, old) if new and old else new == old):
            broken.append(name + old)
    assert broken == []


def test_every_public_name_and_option_is_listed(current):
    unlisted = [line for line in current if line not in PINNED]
    assert not unlisted, "hide these, or list them in public_api.txt:\n" + "\n".join(unlisted)


@pytest.mark.parametrize("name", ["wavesim", "wavesim.matrix", "wavesim.debug"])
def test_no_submodule_would_replace_a_public_name(name):
    package = import_module(name)
    submodules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert submodules.isdisjoint(package.__all__)


def test_public_submodules_need_no_import_of_their_own(monkeypatch):
    monkeypatch.delattr(wavesim, "builder", raising=False)
    assert wavesim.builder is import_module("wavesim.builder")


@pytest.mark.parametrize("name", reference_pages.PAGES)
def test_the_reference_pages_are_current(name):
    page = (reference_pages.DOCS / name).read_text("utf-8")
    assert page == reference_pages.text_of(name), "run python -m scripts.reference_pages"


def test_every_limit_says_what_it_applies_to():
    assert "|  |" not in reference_pages.text_of("limits.md")
