"""The table of costs: what each kind of work takes on one core of a recent machine.

Forecasts and the planner's own effort are counted from these, never read from a clock, so a seed
fixes a plan. benchmarks/large.py checks the rates.
"""

# A tape
STEP_SECONDS = 6e-8  # to set up one step
STEP_OVERHEAD = 200  # the same in products, as a machine counts its work
LANE_STEP_SECONDS = 2e-8  # its share for one assignment, where several run side by side
PRODUCT_SECONDS = 8e-11
ENTRY_SECONDS = 3.5e-10  # for each entry read or written
REWEIGH_SECONDS = 5e-9  # for each entry of a power or an update
BLAS_PRODUCT_SECONDS = 2.5e-11
BLAS_ENTRY_SECONDS = 1e-9
FIRST_TOUCH_SECONDS = 5e-10  # a byte of new memory; machines differ from 5e-11 to 2e-9
THREAD_GAIN = 0.9  # of a core, for each further thread on a step
CACHED_ENTRIES = 1 << 22  # a step that moves more waits for memory, which the cores share,
UNCACHED_SHARING = 0.6  # and so only this much of it gains from threads

# Workers
MESSAGE_SECONDS = 1e-3  # a round trip to another process
TRANSFER_SECONDS = 1e-8  # for each entry of a table that goes to another process
MESSAGE_ENTRY_SECONDS = 4e-9  # to send one entry of a message
STAGE_SECONDS = 3e-4  # for each thread that takes part in one
CLUSTER_SECONDS = 1e-4  # to start one
HANDLING_SECONDS = 1e-3  # of the coordinator's time, for each host's answer and its next order
TICK_SECONDS_PER_HOST = 5e-4  # a tick looks at each
SAVING_SECONDS = 4e-7  # of work between writes, for each entry that a checkpoint holds

# Planning
PLANNING_SECONDS = 3e-4  # of any plan, apart from its search
PLANNING_FACTOR_SECONDS = 6e-6
PLANNING_ENTRY_SECONDS = 1e-8
MIN_FILL_SETUP_SECONDS = 5e-7  # for each factor and variable
MIN_FILL_SECONDS = 4e-5
MIN_FILL_ITEM_SECONDS = 3e-7
MIN_FILL_LINK_SECONDS = 2e-8
MIN_FILL_WIDTH_SECONDS = 2e-9  # more for each link, times the width
ANNEAL_ROUND_SECONDS = 2e-4  # to set it up and to measure its tree
ANNEAL_SWEEP_SECONDS = 6e-7
ANNEAL_MOVE_SECONDS = 1.4e-8
ANNEAL_WORD_SECONDS = 5e-10  # more for each move, times the words of a bitset
NESTING_VISIT_SECONDS = 3e-8  # to price one step under its loops, with a share of the move
NESTING_WORD_SECONDS = 1e-8  # more for each visit, times the words of a bitset
TREE_NODE_SECONDS = 4e-7  # to set up an attempt on a tree, and to measure its result
VIEW_NODE_SECONDS = 1e-5
REGION_SECONDS = 2e-5  # for one look at a region
REGION_NODE_SECONDS = 3e-7
CONDITIONING_NODE_SECONDS = 1e-4  # for one more conditioned plan

# Mini-buckets
EXPORT_SECONDS = 1.5e-8  # to copy an entry out to fresh memory, and into a guide as its log
MINI_BUCKET_SECONDS = 3e-5  # to write the tape and the guide, for each bucket and factor
GUIDE_READ_SECONDS = 1.5e-8  # to read one table
LEAF_SECONDS = 1e-5  # to weigh a leaf, apart from its tape
DRAW_SECONDS = 4e-8  # for each table of the proposal

# The counting search
SEARCH_WORK_SECONDS = 1e-9  # for a unit of its counted work

# The search for a maximum
SHIFT_SECONDS = 7e-10  # for each unit of its work, which is about one entry read
SEARCH_SETUP_SECONDS = 5e-4
SEARCH_ENTRY_SECONDS = 3e-8  # to make the costs, and to shift them a few times

# The interpreter, which decides when compiling is worth its wait
INTERPRETED_TAPE_SLOWDOWN = 1000
INTERPRETED_PLANNING_SLOWDOWN = 300
INTERPRETED_SAMPLING_SLOWDOWN = 200
INTERPRETED_ENTRY_SECONDS = 3e-5  # to simplify, with the planning and the run that follow
INTERPRETED_GUIDE_READ_SECONDS = 3e-6
INTERPRETED_SEARCH_WORK_SECONDS = 2e-7
INTERPRETED_SHIFT_SECONDS = 3e-7
INTERPRETED_MEAN_FIELD_SECONDS = 1e-5
