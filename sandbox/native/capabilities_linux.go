package native

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/guest"
)

// guestCapabilities let the guest configure the network and empty the workload's bounding set.
const guestCapabilities = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SETPCAP

// setupCapabilities are held, in the new user namespace, while the steps run.
// overlayfs keeps the capabilities of the mounting process, and uses them for copy-up.
func setupCapabilities() []uintptr {
	return []uintptr{
		unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_ADMIN,
		unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER,
		unix.CAP_FSETID, unix.CAP_MKNOD,
	}
}

// keepGuestCapabilities reduces the effective and permitted sets to guestCapabilities,
// and the inheritable and ambient sets to inheritable.
func keepGuestCapabilities(rawSyscall guest.RawSyscall, inheritable uint32) error {
	return guest.SetCapabilities(rawSyscall, guestCapabilities, inheritable)
}
