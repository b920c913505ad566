//go:build !linux

package policyload

// getMachineMemory returns 0, for no limit. Sandboxes run in a virtual machine here, which bounds them.
func getMachineMemory() int64 { return 0 }
