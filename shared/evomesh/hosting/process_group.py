"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
import threading

# It leads the group, and ends it once its input closes. That happens even if this process is
# killed outright.
SENTINEL = ("/bin/sh", "-c", "trap '' TERM HUP; read _; kill -TERM 0; sleep 2; kill -KILL 0")


class ProcessGroup:
    """A child joins it by `process_group=group.id`, which also keeps Ctrl-C from the child."""

    def __init__(self) -> None:
        self._sentinel = subprocess.Popen(
            SENTINEL,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._sentinel.pid
        self._killing = threading.Lock()

    def kill(self) -> None:
        with self._killing:
            if self._sentinel.returncode is None:  # after that, the id may be another's
                os.killpg(self.id, signal.SIGKILL)
                self._sentinel.communicate()
