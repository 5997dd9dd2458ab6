"""Runs Kazoo's Lock on request, and speaks as Peer.java does."""
import pathlib
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=60)


def mutex(path):
    return client.Lock(path, "python", extra_lock_patterns=["-lock-"])


for line in sys.stdin:
    label, command, *arguments = line.split()
    if command == "mutex":
        held = mutex(arguments[0])
        held.acquire()
    elif command == "release":
        held.release()
    elif command == "count":
        counter = pathlib.Path(arguments[1])
        for _ in range(int(arguments[2])):
            with mutex(arguments[0]):
                counter.write_text(str(int(counter.read_text()) + 1))
    else:
        raise ValueError(command)
    print(label, "done ", flush=True)
