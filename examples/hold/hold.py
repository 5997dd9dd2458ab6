"""Works under a lock that `ticketlock hold` keeps. Copy `hold` into your program.

    TICKETLOCK_BACKEND=zk://127.0.0.1:2181 python3 hold.py orders/42 10
"""

import contextlib
import json
import subprocess
import sys
import threading


class LockError(Exception):
    """The lock was not granted, or was lost."""


@contextlib.contextmanager
def hold(name, *flags):
    """Yields the token, and an event that is set when the work must stop."""
    command = ["ticketlock", "hold", *flags, "--", name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        lost = threading.Event()

        def watch():
            holder.stdout.readline()  # a second line, or the end of the output
            lost.set()

        try:
            grant = json.loads(holder.stdout.readline() or "{}")
        except BaseException:
            holder.terminate()  # leave the queue
            raise
        if "token" not in grant:
            reason = grant.get("reason") or f"status {holder.wait()}"
            raise LockError(f"did not get the lock {name}: {reason}")
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield int(grant["token"]), lost
        finally:
            holder.stdin.close()  # frees the lock
            watcher.join()
    if holder.returncode != 0:
        raise LockError(f"lost the lock {name}")


if __name__ == "__main__":
    try:
        with hold(sys.argv[1], "--wait", "60") as (token, lost):
            for step in range(int(sys.argv[2])):
                print(f"step {step} with token {token}", flush=True)
                if lost.wait(0.1):
                    break
        print("done")
    except LockError as error:
        print(error)
        sys.exit(1)
