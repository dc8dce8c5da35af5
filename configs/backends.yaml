# One conditioned job on threads, on processes and on Ray, with one worker and with two.
#   sepset sweep configs/backends.yaml -o backends
models:
  - {family: grid, rows: 22, columns: 22, seed: 1}
query: marginals
options: {memory: 32MiB}
vary:
  backend: [inline, process, ray]
  workers: [1, 2]
repeats: 2
timeout: 30
