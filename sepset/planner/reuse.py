"""Using a saved plan for a task, after checking that it fits."""

from sepset.errors import Refused, StoredFileError
from sepset.planner.assembly import assemble_plan, finish_plan
from sepset.planner.cutset.loops import is_distributed
from sepset.planner.kernels.records import MAXIMISED
from sepset.planner.plan import TreePlan
from sepset.planner.planning import fit_plan
from sepset.planner.simplify.reduction import reduced_ranks
from sepset.planner.simplify.simplified import SimplifiedModel
from sepset.planner.storage import StoredPlan
from sepset.planner.task import Limits, Task
from sepset.planner.tree.contraction import Contraction
from sepset.units import bytes_text


def reuse(stored: StoredPlan, source: str, task: Task, limits: Limits) -> TreePlan:
    """The saved tree, with its saved loops too if they suit these limits."""
    simplified, tree = _retasked(stored.simplified, stored.tree, source, task)
    if simplified.task.output == stored.simplified.task.output and any(stored.body.loops()):
        plan = finish_plan(simplified, tree, limits, stored.body)
        distributed = any(map(is_distributed, stored.body.items()))
        narrow = limits.width is None or plan.width <= limits.width
        if narrow and plan.peak_bytes <= limits.budget and (distributed or not limits.remote):
            return plan
    return fit_plan(simplified, tree, limits)


def resume(stored: StoredPlan, source: str, task: Task, limits: Limits) -> TreePlan:
    """A checkpoint's plan. Its loops must stay, so cores beyond what memory allows share a team."""
    simplified, tree, body, cluster = stored
    if simplified.task != task or not simplified.reduction.keeps_all_for(task):
        raise StoredFileError(f"The checkpoint {source} is damaged. Delete it to start afresh.")
    plan = assemble_plan(simplified, tree, limits, body, cluster)
    if plan.peak_bytes <= limits.budget:
        return plan
    raise Refused(
        f"The plan in {source} needs {bytes_text(plan.peak_bytes)}, but the memory budget is "
        f"{bytes_text(limits.budget)}. Raise memory, or delete the file to start afresh."
    )


def _retasked(
    simplified: SimplifiedModel, tree: Contraction, source: str, task: Task
) -> tuple[SimplifiedModel, Contraction]:
    saved, count = simplified.task, simplified.original.variables

    def refuse(cause: str) -> StoredFileError:
        return StoredFileError(f"{source} does not fit this query: {cause}. Make the plan again.")

    for variable, state in saved.findings.items():
        if task.findings.get(variable) != state:
            raise refuse(f"it was made for other evidence on {simplified.names[variable]}")
    if not set(task.inputs) <= set(saved.inputs):
        raise refuse("it was made without these soft findings")
    if not simplified.reduction.keeps_all_for(task):
        raise refuse("it was made for fewer variables")
    # A tree in which every variable leaves alike serves a sum as well as a maximum.
    uniform = all(len(each.maximised) in (0, count) for each in (saved, task))
    same_order = uniform or set(saved.maximised) == set(task.maximised)
    loses_derivatives = task.output == "gradients" and simplified.reduction.takes_shortcuts
    if not same_order or saved.kept != task.kept or loses_derivatives:
        raise refuse("it was made for another kind of query")
    task = task._replace(findings=saved.findings, inputs=saved.inputs)
    if uniform:
        tree.shape.rank[tree.shape.leaves :] = MAXIMISED if task.maximised else 0
    rank = reduced_ranks(simplified.reduction.coding, task.ranks(count), simplified.model.variables)
    return simplified._replace(task=task, rank=rank), tree
