"""Locking the current process in, for good. Linux only."""

import ctypes
import errno
import fcntl
import os
import resource
import signal
import termios
from collections.abc import Sequence

import pyseccomp
from py_landlock import AccessFs, Landlock

from evomesh_grader.sandbox.job import ResourceLimits

# Everything else is refused, which is what holds a root user too: sockets, new processes,
# signals to others, ptrace, mounts, io_uring, and changes to a file's owner, mode or times.
_CALLS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 sendto recvfrom
    getsockname stat lstat fstat newfstatat statx access faccessat faccessat2 getdents64 getcwd
    readlink readlinkat unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync
    brk mmap munmap mremap mprotect madvise futex set_robust_list rseq sched_yield
    sched_getaffinity rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm
    setitimer pause poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    getrandom getpid gettid getuid geteuid getgid getegid getrlimit uname sysinfo exit exit_group
"""
_PR_SET_PDEATHSIG = 1
_CLONE_THREAD = 0x10000
_SOCK_STREAM = 1
_M_ARENA_MAX = -8
_SAFE_FCNTL = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC),
    *(fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL),
)


def confine(readable: Sequence[str], limits: ResourceLimits) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    libc.mallopt(_M_ARENA_MAX, 1)  # or each thread reserves 64 MiB of the memory limit
    calls = _call_filter()
    _limit_resources(limits)
    _limit_files(readable)
    calls.load()


def _limit_resources(limits: ResourceLimits) -> None:
    # The soft limit sends SIGXCPU, which names the cause; the hard one cannot be caught.
    resource.setrlimit(resource.RLIMIT_CPU, (limits.cpu_seconds, limits.cpu_seconds + 1))
    for kind, most in (
        (resource.RLIMIT_AS, limits.memory_bytes),
        (resource.RLIMIT_FSIZE, limits.file_bytes),
        (resource.RLIMIT_NOFILE, limits.files),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(kind, (most, most))


def _limit_files(readable: Sequence[str]) -> None:
    read = AccessFs.READ_FILE
    write = read | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    # No folders: the grader can then measure the whole scratch folder with one listing.
    scratch = write | AccessFs.READ_DIR | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE
    # Not strict, since the call filter covers what older kernels' Landlock does not.
    rules = Landlock(strict=False).allow_read(*readable).add_path_rule(".", access=scratch)
    rules.add_path_rule("/dev/urandom", access=read).add_path_rule(os.devnull, access=write)
    rules.apply()


def _call_filter() -> pyseccomp.SyscallFilter:
    calls = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))

    def allow(name: str, position: int, value: int, mask: int = 2**64 - 1) -> None:
        argument = pyseccomp.Arg(position, pyseccomp.MASKED_EQ, mask, value)
        calls.add_rule(pyseccomp.ALLOW, name, argument)

    for name in _CALLS.split():
        calls.add_rule(pyseccomp.ALLOW, name)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets a read-only open truncate a file.
        allow(name, flags, 0, mask=os.O_TRUNC)
        allow(name, flags, os.O_WRONLY, mask=os.O_ACCMODE)
        allow(name, flags, os.O_RDWR, mask=os.O_ACCMODE)
    for command in _SAFE_FCNTL:
        allow("fcntl", 1, command)
    for request in (termios.FIOCLEX, termios.FIONBIO):
        allow("ioctl", 1, request)
    allow("prlimit64", 2, 0)  # to read a limit, not to set one
    allow("socketpair", 1, _SOCK_STREAM, mask=0xF)  # asyncio's own pipe; it can reach nobody
    allow("clone", 0, _CLONE_THREAD, mask=_CLONE_THREAD)
    # A filter cannot see the flags of clone3. This answer makes libc use clone.
    calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    return calls
