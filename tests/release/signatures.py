"""The supported Python API as plain data, and what a change to it would break.

A parameter is written `name`, or `name=` if it has a default. Those after `*` or `*name` go by keyword.
"""

import dataclasses
import inspect
from typing import Protocol

from pydantic import BaseModel

from identity_eval import api
from identity_eval.agents import planting


def supported_names():
    protocols = {name: value for name, value in vars(planting).items() if _is_protocol(value)}
    return {name: getattr(api, name) for name in api.__all__} | protocols


def describe(names):
    """An entry for each name, and one for each public member of a class, as `Class.member`."""
    entries = {}
    for name, value in names.items():
        if not inspect.isclass(value) or value.__module__ == "builtins":
            entries[name] = _describe_function(value) if inspect.isfunction(value) else {"kind": "value"}
            continue
        members = _members(value)
        entries[name] = _describe_class(value, members, names)
        entries |= {f"{name}.{member}": entry for member, entry in members.items()}
    return entries


def breaks(released, current):
    """Each way in which a program written against `released` could fail on `current`."""
    return [
        f"{name}: {problem}"
        for name, old in released.items()
        for problem in _problems(old, current.get(name))
    ]


def _problems(old, new):
    if new is None:
        yield "is gone"
        return
    if old["kind"] != new["kind"]:
        yield f"was {old['kind']}, and is {new['kind']}"
        return
    yield from (f"is no longer a {base}" for base in old.get("bases", ()) if base not in new["bases"])
    yield from (f"now demands {member}" for member in new.get("demands", ()) if member not in old["demands"])
    if "parameters" in old:
        yield from _parameter_problems(old["parameters"], new.get("parameters", []))


def _parameter_problems(old, new):
    for parameter in old:
        if parameter != "*" and parameter not in new and f"{parameter}=" not in new:
            yield f"lost {parameter}"
    for parameter in new:
        is_required = not parameter.startswith("*") and not parameter.endswith("=")
        if is_required and parameter not in old:
            yield f"now requires {parameter}"
    before, after = _positional(old), _positional(new)
    if after[: len(before)] != before:
        yield f"took {', '.join(before)} in that order"


def _positional(parameters):
    names = []
    for parameter in parameters:
        if parameter == "*" or parameter.startswith("**"):
            break
        names.append(parameter.removesuffix("="))
        if parameter.startswith("*"):
            break
    return names


def _describe_class(cls, members, names):
    """`demands` are the members that a user's own class must have."""
    bases = [name for name, other in names.items() if other in cls.__mro__[1:]]
    if _is_protocol(cls):
        kind = "checkable protocol" if cls._is_runtime_protocol else "protocol"
        return {"kind": kind, "bases": bases, "demands": list(members)}
    entry = {"kind": "class", "bases": bases, "demands": sorted(getattr(cls, "__abstractmethods__", ()))}
    if issubclass(cls, BaseModel):
        fields = [name if field.is_required() else f"{name}=" for name, field in cls.model_fields.items()]
        return entry | {"bases": [*bases, "BaseModel"], "parameters": ["*", *fields]}
    if issubclass(cls, Exception):
        return entry | {"bases": [*bases, "Exception"]}
    return entry | {"parameters": _parameters(cls)}


def _members(cls):
    fields = list(cls.model_fields) if issubclass(cls, BaseModel) else []
    fields += [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    members = {name: {"kind": "attribute"} for name in fields}
    package = cls.__module__.partition(".")[0]
    for owner in reversed(cls.__mro__):
        if owner.__module__.partition(".")[0] != package:
            continue
        for name in vars(owner).keys() - {*fields, "model_config", "model_post_init"}:
            member = getattr(cls, name, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            members[name] = _describe_function(member) if is_method else {"kind": "attribute"}
    return {name: entry for name, entry in sorted(members.items()) if not name.startswith("_")}


def _describe_function(function):
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    return {"kind": kind, "parameters": _parameters(function)}


def _parameters(function):
    written = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in written):
            written.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        written.append(f"{stars}{name}{'' if parameter.default is parameter.empty else '='}")
    return written


def _is_protocol(value):
    return inspect.isclass(value) and Protocol in value.__bases__
