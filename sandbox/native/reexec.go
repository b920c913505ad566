package native

import (
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/guest"
	"github.com/cordon/cordon/internal/reexec"
)

// Every engine starts this executable as a sandbox's first process, and every client links this package. It has
// few imports, so it is initialized before the libraries that only the host needs, and the guest never pays for them.
func init() {
	reexec.RunIfNamed(engine.GuestName, func() int {
		enterSandbox()
		return guest.Main()
	})
}
