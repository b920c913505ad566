package snapshot

import "os"

// readBootID returns a value that changes at each boot.
func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
