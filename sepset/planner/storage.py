"""A plan as versioned msgpack. It holds the planner's choices; tables and tapes are made again."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import msgpack
import numpy as np

from sepset.errors import StoredFileError
from sepset.native import Ints
from sepset.planner.contraction import Contraction, measured
from sepset.planner.drafts import Draft
from sepset.planner.flat import with_inputs
from sepset.planner.kernels.records import Factors, Shape
from sepset.planner.loops import Item, Loop
from sepset.planner.plan import Plan
from sepset.planner.simplify import Reduction, reduce, reduced_ranks, unchanged, with_axes
from sepset.planner.task import Task

VERSION = 1
_KIND = "sepset plan"


class StoredPlan(NamedTuple):
    """What `Draft.assemble` needs. The draft is already arranged for the tree."""

    draft: Draft
    tree: Contraction
    body: Loop
    cluster: Sequence[int] | None


def seal(kind: str, version: int, content: dict[str, Any]) -> bytes:
    """Content under a name, a version and a checksum."""
    body = msgpack.packb(content)
    return msgpack.packb(
        {"format": kind, "version": version, "sha256": sha256(body).digest(), "body": body}
    )


def unseal(kind: str, version: int, data: bytes, source: str) -> dict[str, Any]:
    try:
        outer = msgpack.unpackb(data)
    except ValueError:
        outer = None
    if not isinstance(outer, dict) or outer.get("format") != kind:
        raise StoredFileError(f"{source} is not a {kind}, or it is damaged.")
    if outer.get("version") != version:
        raise StoredFileError(
            f"{source} is a {kind} of format version {outer.get('version')}, but this sepset "
            f"reads version {version}. Upgrade sepset."
        )
    body = outer.get("body")
    if not isinstance(body, bytes) or sha256(body).digest() != outer.get("sha256"):
        raise StoredFileError(f"{source} is damaged: its checksum does not match.")
    return msgpack.unpackb(body, use_list=False)


def fingerprint(model: Factors) -> bytes:
    """A hash of the scopes and values of a model, as `flatten` gave it."""
    digest = sha256()
    for array in (model.cards, *model.scopes, model.values):
        digest.update(len(array).to_bytes(8, "little"))
        digest.update(array.data)
    return digest.digest()


def dump_plan(plan: Plan) -> bytes:
    task, reduction, tree = plan.task, plan.reduction, plan.contraction
    scopes = tree.sizes.scopes
    content = {
        "model": fingerprint(plan.original),
        "task": {**task._asdict(), "findings": sorted(task.findings.items())},
        "home": _pack(reduction.coding.home),
        "recode": _pack(reduction.coding.recode),
        "factors": _pack(reduction.factors),
        "possible": reduction.possible,
        "unchanged": reduction.unchanged,
        "drops_ones": reduction.drops_ones,
        "anchors": reduction.anchors,
        "tree": [_pack(array) for array in tree.shape[1:]],
        "axes": _pack(scopes.variables[: scopes.start[tree.nodes]]),
        "body": plan.body,
        "cluster": plan.cluster,
    }
    return seal(_KIND, VERSION, content)


def load_plan(data: bytes, source: str, original: Factors, names: Sequence[str]) -> StoredPlan:
    """`source` names the file in messages."""
    content = unseal(_KIND, VERSION, data, source)
    if content["model"] != fingerprint(original):
        raise StoredFileError(
            f"{source} was made for another model, or for this one before its tables changed."
        )
    task = Task(**{**content["task"], "findings": dict(content["task"]["findings"])})
    whole = with_inputs(original, task.inputs) if task.inputs else original
    coding = unchanged(whole).coding._replace(
        home=_unpack(content["home"]), recode=_unpack(content["recode"])
    )
    flags = [content[flag] for flag in ("possible", "unchanged", "drops_ones", "anchors")]
    reduction = Reduction(coding, _unpack(content["factors"]), *flags)
    model = reduce(whole, reduction, len(task.inputs))
    rank = reduced_ranks(coding, task.ranks(whole.variables), model.variables)
    shape = Shape(model.factors, *map(_unpack, content["tree"]))
    tree, axes = measured(model, rank, shape, len(shape.left)), _unpack(content["axes"])
    tree.sizes.scopes.variables[: len(axes)] = axes
    draft = Draft(task, names, original, reduction, with_axes(model, tree.sizes.scopes), rank)
    return StoredPlan(draft, tree, _loop(content["body"]), content["cluster"])


def _loop(stored: Any) -> Loop:
    variables, levels, farmed = stored
    return Loop(variables, tuple(tuple(map(_item, level)) for level in levels), farmed)


def _item(stored: Any) -> Item:
    return stored if isinstance(stored, int) else _loop(stored)


def _pack(array: Ints) -> bytes:
    return array.astype("<i4").tobytes()


def _unpack(data: bytes) -> Ints:
    return np.frombuffer(data, "<i4").astype(np.int64)
