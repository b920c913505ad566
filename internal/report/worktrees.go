package report

import (
	"fmt"
	"io"
	"time"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// WorkTreeRuns are the runs of one work tree.
type WorkTreeRuns struct {
	ID, Path string
	Removed  bool
	Runs     []api.RunSummary
}

// ListWorkTrees writes a table for each work tree, under its path, in which a run is named TREE:RUN.
func ListWorkTrees(w io.Writer, trees []WorkTreeRuns, now time.Time) error {
	for index, tree := range trees {
		heading := textutil.EscapeLine(tree.Path)
		if tree.Removed {
			heading += " (removed or moved)"
		}
		if index > 0 {
			heading = "\n" + heading
		}
		if _, err := fmt.Fprintln(w, heading); err != nil {
			return err
		}
		if err := writeRunTable(w, tree.ID+":", tree.Runs, nil, now); err != nil {
			return err
		}
	}
	return nil
}
