//go:build !linux

package guest

import (
	"fmt"
	"os"
)

// Main prints an error and returns 1, because sandboxes run only on Linux.
func Main() int {
	fmt.Fprintln(os.Stderr, "cordon-guest: this program runs only inside a Linux sandbox; build it with GOOS=linux")
	return 1
}
