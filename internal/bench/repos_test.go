//go:build linux

package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func runGoTool(b *testing.B, args ...string) string {
	output, err := exec.Command("go", args...).Output()
	testkit.Must(b, err)
	return strings.TrimSpace(string(output))
}

func findDependency(b *testing.B, pattern string) string {
	found, _ := filepath.Glob(filepath.Join(testkit.GetDependencyDir(), pattern))
	if len(found) == 0 {
		testkit.ReportMissingDependency(b, pattern)
	}
	return found[0]
}

// commitFixture commits the files that script creates. The sleep keeps them from being racily clean.
func commitFixture(env *testkit.Env, script string) *testkit.Env {
	env.Sh(script + "\nchmod -R u+w .; git add -Af; git -c gc.auto=0 commit -qm filled; git repack -adq --window=0; " +
		"sync; sleep 1; git status")
	return env
}

// The small repository is spf13/cobra, the medium one is Go's src, and the large one is eight copies of that.
func newSmallRepo(b *testing.B, uid int) *testkit.Env {
	env := testkit.NewFor(b, uid)
	source := runGoTool(b, "list", "-m", "-f", "{{.Dir}}", "github.com/spf13/cobra")
	testkit.Must(b, exec.Command("sh", "-ec", `cp -r "$0"/. "$1"; chown -R "$2:$2" "$1"`, source, env.Repo,
		strconv.Itoa(uid)).Run())
	return commitFixture(env, "")
}

func newGoSourceRepo(b *testing.B, copies int) *testkit.Env {
	return commitFixture(testkit.New(b), fmt.Sprintf(`for i in $(seq %d); do cp -rL "%s/src" src$i; done`, copies,
		runGoTool(b, "env", "GOROOT")))
}

func newMediumRepo(b *testing.B) *testkit.Env { return newGoSourceRepo(b, 1) }
func newLargeRepo(b *testing.B) *testkit.Env  { return newGoSourceRepo(b, 8) }

const (
	edit = "echo edited >> README.md"
	// baselineScript is the usual workflow without Cordon: a git worktree and a container.
	baselineScript = `tree=$(mktemp -ud ../tree-XXXXXX); git worktree add -q --detach $tree; cd $tree
		docker run --rm --network none -v "$PWD:/work" -w /work ` + testkit.BusyboxImage + ` sh -c '` + edit +
		`'; git add -A; git diff --cached`
	clearTrees  = "rm -rf ../tree-*; git worktree prune; sync"
	editAndDiff = `cordon run -q -- sh -c '` + edit + `'; cordon diff`
	hostEdit    = "echo >> src1/fmt/doc.go"
)

func withDocker(b *testing.B, env *testkit.Env) *testkit.Env {
	testkit.GetSharedDaemon(b, testkit.LocalDocker).Configure(env)
	return env
}
