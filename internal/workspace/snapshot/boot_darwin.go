package snapshot

import "golang.org/x/sys/unix"

// readBootID returns a value that changes at each boot.
func readBootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
