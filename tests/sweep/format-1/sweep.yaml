# out/ is this sweep as the first format stored it. It must always open, so never write it again.
models: [rain.bif]
query: marginals
evidence: {findings: {wet: yes}}
options: {memory: 1GiB}
vary: {width: [0, 1]}
repeats: 2
timeout: 60
