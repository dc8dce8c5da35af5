# How far each approximation is from the exact answer, and what more effort buys.
#   sepset sweep configs/approximations.yaml -o approximations
models:
  - {family: grid, rows: 14, columns: 14, seed: 1}
  - {family: random_dag, variables: 70, parents: 3, window: 20, seed: 1}
query: marginals
evidence: {sample: 0.1}
vary:
  - method: [auto, ibp]
  - {method: [ijgp, mini-bucket], ibound: [4, 6, 8, 10]}
  - {method: [sampling], ibound: [4], width: [4], samples: [100, 1000, 10000]}
repeats: 2
timeout: 20
