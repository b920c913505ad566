// Cordon runs commands and coding agents in a sandbox.
package main

import (
	"os"

	"github.com/cordon/cordon/internal/cli"
)

func main() { os.Exit(cli.Main()) }
