"""Putting answers together: those of a team's clusters or of stages, and those of ranges."""

import numpy as np

from sepset.algebra.kernels import records as op
from sepset.algebra.kernels.records import Scopes
from sepset.algebra.machine import Machine
from sepset.algebra.tape import COORDINATOR, Listing, Port, assemble
from sepset.algebra.values import Answer, Request, Table


def join(one: Answer, other: Answer) -> Answer:
    """Two answers in log form to different parts of the tree. Each is neutral elsewhere."""
    arrays = [np.maximum(x, y) for x, y in zip(one[:4], other[:4])]
    return Answer(*arrays, tables=one.tables | other.tables)  # type: ignore[misc]


def merge(one: Answer, other: Answer, maximise: bool) -> Answer:
    """Two answers in log form to the same stage, for different assignments of its cutset."""
    reduce = np.maximum if maximise else np.logaddexp2
    return Answer(
        reduce(one.totals, other.totals),
        reduce(one.beliefs, other.beliefs),
        np.where(one.keys >= other.keys, one.chosen, other.chosen),
        np.maximum(one.keys, other.keys),
        {key: _reduce(table, other.tables[key], maximise) for key, table in one.tables.items()},
    )


def _reduce(one: Table, other: Table, maximise: bool) -> Table:
    """The sum or maximum of two tables over the same variables, kept in range by a tape."""
    flags = op.ACCUMULATE | maximise * op.MAXIMISE
    code = [op.CLEAR, 3, 0, 0, 0]
    for table in (1, 2):
        code += [op.RECEIVE, table, 0, 0, 0, op.STEP, 3, table, op.UNIT, flags]
    code += [op.SEND, 0, 3, 0, 0]
    listing = Listing(
        cards=np.array([len(one.values)]),  # one long axis stands for them all
        shapes=Scopes(np.array([0, 0, 1]), np.array([0])),
        shape=np.array([0, 1, 1, 1]),
        code=np.array(code),
        values=np.ones(1),
        value_start=np.array([0, 1]),
        child=np.array([-1]),
        ports=(Port(COORDINATOR, 0),),
    )
    machine = Machine(assemble(listing))
    machine.begin(Request(findings=np.array([[-1]]), columns=np.array([-1])))
    for operand in (one, other):
        machine.advance()
        machine.give(operand._replace(variables=(0,)))
    machine.advance()
    result = machine.take()
    return result._replace(variables=one.variables, shape=one.shape, values=result.values.copy())
