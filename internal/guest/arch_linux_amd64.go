package guest

import "golang.org/x/sys/unix"

// legacyRenameSyscalls returns the rename system calls that take no directory descriptors.
func legacyRenameSyscalls() []uint32 { return []uint32{unix.SYS_RENAME} }
