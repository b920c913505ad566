package merge

import (
	"testing"

	"github.com/cordon/cordon/internal/changeset"
)

func TestResolveStagedPreservesUserEntries(t *testing.T) {
	t.Parallel()
	newVersion := func(id changeset.ID) changeset.TreeEntry { return changeset.TreeEntry{Mode: changeset.Regular, ID: id} }
	base, run, user, none := newVersion("base"), newVersion("run"), newVersion("user"), changeset.TreeEntry{}
	stage := changeset.StagedFile{Initial: base, Final: run, Committed: base}
	unstage := changeset.StagedFile{Initial: user, Final: base, Committed: base}
	for name, test := range map[string]struct {
		staged changeset.StagedFile
		state  indexState
		// expected is the zero TreeEntry if the entry must stay as it is.
		expected changeset.TreeEntry
	}{
		"untouched checkout":   {stage, indexState{entry: base, oldHead: base, newHead: base}, run},
		"user staged since":    {stage, indexState{entry: user, oldHead: base, newHead: base}, none},
		"user committed since": {stage, indexState{entry: user, oldHead: user, newHead: user}, none},
		"run resolved a conflict": {
			changeset.StagedFile{Final: run, Committed: base}, indexState{oldHead: base, newHead: base, isUnmerged: true}, run,
		},
		"parent run staged":              {stage, indexState{user, base, base, true, false}, run},
		"run unstaged":                   {unstage, indexState{entry: user, oldHead: base, newHead: base}, base},
		"run unstaged, user committed":   {unstage, indexState{entry: user, oldHead: user, newHead: user}, user},
		"run unstaged, user staged anew": {unstage, indexState{entry: run, oldHead: base, newHead: base}, none},
	} {
		actual, isResolved := resolveStaged(test.staged, test.state, false)
		if !isResolved {
			actual = none
		}
		if actual != test.expected {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}
