"""The PyKEEN that the benchmarks compare with."""

from bench.peers import Peer

PYKEEN = Peer("pykeen", ("pykeen==1.11.1",))
