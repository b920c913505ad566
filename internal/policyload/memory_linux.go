package policyload

import (
	"syscall"
)

// getMachineMemory returns the size of the machine's memory in bytes.
func getMachineMemory() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit)
}
