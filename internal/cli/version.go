package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/report"
)

// release is the version of a release build. The linker sets it.
var release string

func getVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		GroupID: groupSetup,
		Short:   "Print Cordon's version",
		Example: "  cordon version --json",
		Args:    requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{getVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if a.json {
				return report.WriteJSON(a.stdout, build)
			}
			_, err := fmt.Fprintf(a.stdout, "cordon %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
	a.addJSONFlag(cmd)
	return cmd
}
