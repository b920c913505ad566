package testkit

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// EtcOverlayDir returns the directory whose files CommandWithEtcOverlay overlays on /etc.
func (e *Env) EtcOverlayDir() string { return filepath.Join(e.Root, "etc") }

// CommandWithEtcOverlay is like Command, in a private mount namespace whose /etc also contains
// the files in EtcOverlayDir. The host's /etc is not modified. It requires root.
func (e *Env) CommandWithEtcOverlay(program string, args ...string) *exec.Cmd {
	e.T.Helper()
	RequireRoot(e.T)
	// resolv.conf is often a separate mount, which an overlay would not show.
	const script = `[ -e "$0/resolv.conf" ] || cp /etc/resolv.conf "$0"
		mount -t overlay overlay -o "lowerdir=$0:/etc" /etc; exec "$@"`
	id := fmt.Sprint(e.UID)
	cmd := e.Command(RequireProgram(e.T, "unshare"), append([]string{
		"--mount", "--propagation=private", "sh", "-ec", script, e.EtcOverlayDir(), "setpriv", "--reuid", id, "--regid", id,
		"--clear-groups", program,
	}, args...)...)
	cmd.SysProcAttr.Credential = nil
	return cmd
}
