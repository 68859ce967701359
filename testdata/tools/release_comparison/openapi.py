"""Checks that the new OpenAPI document contains everything in the old one."""

import json
from typing import Any

from .outcome import Comparison
from .program import Program

PROSE_KEYS = ("description", "summary")


def identity(item: Any) -> Any:
    """What pairs the items of two lists: the name of a parameter or a tag. Other items have no identity."""
    if isinstance(item, dict) and isinstance(item.get("name"), str):
        return (item["name"], item.get("in"))
    return None


def check_list(old: list[Any], new: list[Any], path: str, result: Comparison) -> None:
    """Order does not matter. Each old item is paired with the new one that differs least from it."""
    for index, old_item in enumerate(old):
        attempts = []
        for new_item in new:
            if identity(new_item) == identity(old_item):
                attempt = Comparison(result.name)
                check_value(old_item, new_item, f"{path}[{index}]", attempt)
                attempts.append(attempt)
        if not attempts:
            result.differences.append(f"{path}: {json.dumps(old_item):.100} is gone")
            continue
        best = min(attempts, key=lambda attempt: (len(attempt.differences), len(attempt.notes)))
        result.differences += best.differences
        result.notes += best.notes


def check_object(old: dict[str, Any], new: dict[str, Any], path: str, result: Comparison) -> None:
    for key, old_value in old.items():
        if key in PROSE_KEYS and isinstance(old_value, str):
            if new.get(key) != old_value:
                result.notes.append(f"{path}.{key}: {old_value!r} is now {new.get(key)!r}")
        elif key in new:
            check_value(old_value, new[key], f"{path}.{key}", result)
        else:
            result.differences.append(f"{path}.{key} is gone")


def check_value(old: Any, new: Any, path: str, result: Comparison) -> None:
    if isinstance(old, dict) and isinstance(new, dict):
        check_object(old, new, path, result)
    elif isinstance(old, list) and isinstance(new, list):
        check_list(old, new, path, result)
    elif old != new:
        result.differences.append(f"{path}: {json.dumps(old):.100} is now {json.dumps(new):.100}")


def compare_documents(old: Program, new: Program) -> Comparison:
    result = Comparison("openapi")
    try:
        check_value(json.loads(old.output(["openapi"])), json.loads(new.output(["openapi"])), "$", result)
    except json.JSONDecodeError as error:
        result.differences.append(f"`openapi` printed no JSON: {error}")
    return result
