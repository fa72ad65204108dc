"""without.py ERRNO CALL[,CALL...] COMMAND...: runs a command on a kernel that seems to refuse."""

import ctypes
import errno
import os
import sys

ALLOW = 0x7fff0000
FAIL_WITH = 0x00050000

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(ALLOW)))
for call in sys.argv[2].split(","):
    number = seccomp.seccomp_syscall_resolve_name(call.encode())
    assert seccomp.seccomp_rule_add(rules, FAIL_WITH | getattr(errno, sys.argv[1]), number, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execvp(sys.argv[3], sys.argv[3:])
