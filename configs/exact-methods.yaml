# The exact methods side by side. They must agree, and the report says whether they do.
# polytree is left out, because it refuses a network with loops.
#   sepset sweep configs/exact-methods.yaml -o exact-methods
models:
  - ../examples/asia.bif
  - {family: random_dag, variables: 40, parents: 3, seed: 1}
query: marginals
evidence: {sample: 0.1}
vary:
  - method: [auto, be, bte, cte, loop-cutset]
  - {method: [vec, alt-vec], width: [6]}
repeats: 3
timeout: 20
