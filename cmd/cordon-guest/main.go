// Command cordon-guest contains only the guest. It runs in Linux containers that are started from macOS.
package main

import (
	"os"

	"github.com/cordon/cordon/internal/guest"
)

func main() { os.Exit(guest.Main()) }
