"""One cluster as a state machine: an event in, events out, and no I/O."""

from sepset.cluster.state import Cluster, Finished, Message, Start

__all__ = ["Cluster", "Finished", "Message", "Start"]
