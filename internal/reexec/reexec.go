// Package reexec lets one executable act as several programs, selected by argv[0].
package reexec

import (
	"os"
	"path/filepath"
)

// RunIfNamed calls main and exits with its result if the process was started under name. Otherwise it returns.
// Call it from an init function, so that the importing program has nothing to call.
func RunIfNamed(name string, main func() int) {
	if len(os.Args) > 0 && filepath.Base(os.Args[0]) == name {
		os.Exit(main())
	}
}
