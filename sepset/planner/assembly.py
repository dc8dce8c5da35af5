"""The last steps of every plan on a tree: divide it among clusters, lower it, and measure it."""

from collections.abc import Sequence

from sepset.algebra.kernels import costs
from sepset.planner.cutset.loops import Loop, straight
from sepset.planner.flat import copied_bytes
from sepset.planner.lower.passes import TreePasses
from sepset.planner.lower.stages import lower
from sepset.planner.place import footprint, timing
from sepset.planner.plan import TreePlan, sharing_values
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.task import Limits
from sepset.planner.tree.contraction import Contraction

_WORTH_READING_VALUES = 0.1  # seconds of a run


def finish_plan(
    simplified: SimplifiedModel, tree: Contraction, limits: Limits, body: Loop | None = None
) -> TreePlan:
    """The plan that runs `body`, by default the whole tree once. The model must be `arranged`."""
    body = body or straight(range(tree.shape.leaves, tree.nodes))
    cluster = None
    if limits.clusters not in (None, 1):
        from sepset.planner.place import placement
        from sepset.planner.tree.view import TreeView

        view = TreeView(simplified.model, tree)
        body, cluster = placement.divide(view, body, simplified.task, limits)
    return assemble_plan(simplified, tree, limits, body, cluster)


def assemble_plan(
    simplified: SimplifiedModel,
    tree: Contraction,
    limits: Limits,
    body: Loop,
    cluster: Sequence[int] | None,
    readings: Sequence[tuple[int, int]] = (),
) -> TreePlan:
    """The plan with exactly these loops and clusters.

    `readings` are variables whose beliefs are also read above a given node.
    """
    stages = lower(TreePasses(simplified, tree, body, cluster, readings), body)
    stages = sharing_values(stages, simplified)
    stages, peak = footprint.with_fitting_teams(stages, limits, copied_bytes(simplified.original))
    seconds = timing.predicted_seconds(stages, limits)
    if seconds > _WORTH_READING_VALUES:
        from sepset.planner.place.log_space import log_space_slowdown

        seconds *= log_space_slowdown(simplified, tree, body)
    return TreePlan(
        simplified=simplified,
        contraction=tree,
        body=body,
        cluster=cluster,
        stages=stages,
        peak_bytes=peak,
        predicted_seconds=seconds + peak * costs.FIRST_TOUCH_SECONDS,
    )
