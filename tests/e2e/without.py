"""without.py ERRNO CALL[,CALL...] COMMAND...: runs a command on a kernel that seems to refuse.

CALL&BIT refuses it only with that bit in its first argument.
"""

import ctypes
import errno
import os
import sys

ALLOW = 0x7fff0000
FAIL_WITH = 0x00050000
HAS_BITS = 7

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(ALLOW)))
for call in sys.argv[2].split(","):
    name, *bit = call.split("&")
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    tests = (ctypes.c_uint64 * 3)(HAS_BITS << 32, *[int(each, 0) for each in bit * 2])
    assert seccomp.seccomp_rule_add_array(rules, FAIL_WITH | getattr(errno, sys.argv[1]), number, len(bit),
                                          tests) == 0
assert seccomp.seccomp_load(rules) == 0
os.execvp(sys.argv[3], sys.argv[3:])
