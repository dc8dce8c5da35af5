"""All marginals of a model, as a Ray job. From the project's root:

    ray job submit --working-dir examples -- python ray_job.py asia.bif /shared/asia.checkpoint

The checkpoint is optional. Keep it where a second submission of the same job will find it.
"""

import sys

import sepset

model, *checkpoint = sys.argv[1:]
with sepset.Engine(
    sepset.read(model), address="auto", checkpoint=checkpoint[0] if checkpoint else None
) as engine:
    print(engine.marginals())
