package git_test

import (
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/git"
)

func TestReadRefs(t *testing.T) {
	t.Parallel()
	repo := git.Repo{Dir: t.TempDir(), Isolated: true}
	runGit := func(args ...string) string {
		t.Helper()
		output, err := repo.OutputText(t.Context(), append([]string{"-c", "user.name=a", "-c", "user.email=a@b"}, args...)...)
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	assertRefs := func(expectedHead git.Head, expectedRefs ...git.Ref) {
		t.Helper()
		refs, head, err := repo.ReadRefs(t.Context(), "refs/heads", "refs/remotes")
		if err != nil || head != expectedHead || !slices.Equal(refs, expectedRefs) {
			t.Errorf("got %v, %v, %v, expected %v, %v", refs, head, err, expectedRefs, expectedHead)
		}
	}
	const branch, alias = "refs/heads/main", "refs/remotes/origin/HEAD"
	runGit("init", "--quiet", "--initial-branch=main")
	assertRefs(git.Head{Branch: branch})

	runGit("commit", "--quiet", "--allow-empty", "--message=first")
	runGit("tag", "unlisted")
	runGit("symbolic-ref", alias, branch)
	commit := runGit("rev-parse", "HEAD")
	aliasRef := git.Ref{Name: alias, ID: commit, Target: branch}
	assertRefs(git.Head{Branch: branch, Commit: commit},
		git.Ref{Name: branch, ID: commit, WorkTree: runGit("rev-parse", "--show-toplevel")}, aliasRef)

	runGit("checkout", "--quiet", "--detach")
	assertRefs(git.Head{Commit: commit}, git.Ref{Name: branch, ID: commit}, aliasRef)
}
