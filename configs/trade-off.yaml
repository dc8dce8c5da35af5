# Time against memory: a q-cutset brings the width down to q, and elimination does the rest.
#   sepset sweep configs/trade-off.yaml -o trade-off
models:
  - {family: grid, rows: 20, columns: 20, seed: 1}
  - {family: dense_blocks, blocks: 3, size: 22, seed: 1}
query: marginals
options: {workers: 1}
vary:
  width: [10, 12, 14, 16, 18, 21]
repeats: 3
timeout: 20
