"""The seccomp program: what a job may not do that Landlock alone would let through."""

import errno
import fcntl
import os
import struct
from typing import Dict, List, Optional, Tuple

# Machine: (its audit code, its column in the tables below).
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

_Numbers = Dict[str, Tuple[Optional[int], Optional[int]]]

# fmt: off
_DENIED: _Numbers = {
    # The network, Unix sockets included.
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203),
    # New processes, and leaving the process group.
    "fork": (57, None), "vfork": (58, None), "execve": (59, 221), "execveat": (322, 281),
    "setsid": (112, 157), "setpgid": (109, 154),
    # Other processes.
    "ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "kcmp": (312, 272), "tkill": (200, 130), "setpriority": (141, 140), "ioprio_set": (251, 30),
    "sched_setparam": (142, 118), "sched_setscheduler": (144, 119), "sched_setattr": (314, 274),
    "migrate_pages": (256, 238), "move_pages": (279, 239),
    # Changes to files that Landlock does not see.
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "truncate": (76, 45),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "inotify_add_watch": (254, 27), "fanotify_init": (300, 262), "fallocate": (285, 47),
    # Memory outside the limit, and channels that outlive the job.
    "memfd_create": (319, 279), "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    # The kernel itself.
    "unshare": (272, 97), "setns": (308, 268), "mount": (165, 40), "bpf": (321, 280),
    "perf_event_open": (298, 241), "userfaultfd": (323, 282), "syslog": (103, 116),
}
_ONLY_TO_ITSELF: _Numbers = {
    "kill": (62, 129), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
}
_INSPECTED: _Numbers = {
    "clone": (56, 220), "prlimit64": (302, 261), "prctl": (157, 167), "fcntl": (72, 25),
    "open": (2, None), "openat": (257, 56), "sched_setaffinity": (203, 122),
}
# fmt: on

# From here on (pidfd, io_uring, clone3, and whatever comes later) the C library has older calls to use.
_FIRST_RECENT_CALL = 424
_CLONE_THREAD = 0x10000
_F_SETOWN_EX = 15
PR_SET_PDEATHSIG = 1

_LOAD, _AND, _JUMP_EQUAL, _JUMP_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ERRNO, _ALLOW, _KILL = 0x00050000, 0x7FFF0000, 0x80000000


def program(machine: str, pid: int) -> List[bytes]:
    audit_code, column = ARCHITECTURES[machine]
    deny = [_instruction(_RETURN, _ERRNO | errno.EPERM)]
    rules = dict.fromkeys(_DENIED, deny)
    rules.update(dict.fromkeys(_ONLY_TO_ITSELF, _by_argument(0, [pid], allow=True)))
    rules["clone"] = _by_argument(0, [_CLONE_THREAD], allow=True, mask=_CLONE_THREAD)
    rules["prlimit64"] = _by_argument(0, [0, pid], allow=True)
    rules["prctl"] = _by_argument(0, [PR_SET_PDEATHSIG], allow=False)
    rules["fcntl"] = _by_argument(1, [fcntl.F_SETOWN, _F_SETOWN_EX], allow=False)
    # Before Landlock ABI 3, opening a file to read could still empty it.
    for name, flags in (("open", 1), ("openat", 2)):
        rules[name] = _by_argument(flags, [os.O_TRUNC], allow=False, mask=os.O_TRUNC | os.O_ACCMODE)
    # Reports success and does nothing: onnxruntime fills the log with errors when this is refused.
    rules["sched_setaffinity"] = [_instruction(_RETURN, _ERRNO)]

    code = [
        _instruction(_LOAD, 4),
        _instruction(_JUMP_EQUAL, audit_code, 1, 0),
        _instruction(_RETURN, _KILL),
        _instruction(_LOAD, 0),
        _instruction(_JUMP_AT_LEAST, _FIRST_RECENT_CALL, 0, 1),
        _instruction(_RETURN, _ERRNO | errno.ENOSYS),
    ]
    numbers = {**_DENIED, **_ONLY_TO_ITSELF, **_INSPECTED}
    for name, rule in rules.items():
        number = numbers[name][column]
        if number is not None:
            code += [_instruction(_JUMP_EQUAL, number, 0, len(rule)), *rule]
    return [*code, _instruction(_RETURN, _ALLOW)]


def _by_argument(index: int, values: List[int], allow: bool, mask: int = 0xFFFFFFFF) -> List[bytes]:
    """Allows the call only, or except, when the masked argument is one of the values."""
    on_match, otherwise = (_ALLOW, _ERRNO | errno.EPERM) if allow else (_ERRNO | errno.EPERM, _ALLOW)
    return [
        _instruction(_LOAD, 16 + 8 * index),
        _instruction(_AND, mask),
        *(_instruction(_JUMP_EQUAL, value, len(values) - place, 0) for place, value in enumerate(values)),
        _instruction(_RETURN, otherwise),
        _instruction(_RETURN, on_match),
    ]


def _instruction(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, if_true, if_false, value)
