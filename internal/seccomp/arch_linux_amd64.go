package seccomp

import "golang.org/x/sys/unix"

// NativeArch is the AUDIT_ARCH value of system calls made through the ABI of this build.
const NativeArch = unix.AUDIT_ARCH_X86_64
