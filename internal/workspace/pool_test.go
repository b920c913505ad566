package workspace_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/sandbox/api"
)

func TestHundredRunsShareOneSnapshot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	ids := make([]string, 100)
	var group errgroup.Group
	for i := range ids {
		group.Go(func() error {
			active, err := f.prepareSnapshot(workspace.Options{})
			if err == nil {
				ids[i] = active.ID
			}
			return err
		})
	}
	testkit.Must(t, group.Wait())
	if distinct := slices.Compact(ids); len(distinct) != 1 || f.countPoolEntries("slots") != 1 {
		t.Errorf("got the snapshots %q in %d slots", distinct, f.countPoolEntries("slots"))
	}
}

func TestWarmSnapshotNeedsNoGit(t *testing.T) {
	f := newFixture(t, "echo '*.o' > .gitignore; touch a.o")
	// Settings written a moment ago cannot be trusted by stat yet.
	time.Sleep(30 * time.Millisecond)
	f.readSnapshot(workspace.Options{})
	t.Setenv("PATH", "")
	f.readSnapshot(workspace.Options{})

	testkit.Must(t, os.WriteFile(f.Repo+"/saved", []byte("edited\n"), 0o644))
	testkit.Must(t, os.Rename(f.Repo+"/saved", f.Repo+"/README.md"))
	if actual := f.readSnapshot(workspace.Options{})["README.md"]; !strings.HasSuffix(actual, "edited\n") {
		t.Errorf("README.md is %q", actual)
	}
	testkit.Must(t, os.WriteFile(f.Repo+"/new", nil, 0o644))
	if _, err := f.prepareSnapshot(workspace.Options{}); api.ExitCode(err) != 4 {
		t.Errorf("a new file needs git's ignore rules, but got %v", err)
	}
}

func TestEditWithTheSameSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	file, when := f.Repo+"/README.md", time.Unix(1e9, 0)
	for i := range 10 {
		content := fmt.Sprint("version ", i)
		testkit.Must(t, os.WriteFile(file, []byte(content), 0o644))
		testkit.Must(t, os.Chtimes(file, when, when))
		if actual := f.readSnapshot(workspace.Options{})["README.md"]; !strings.HasSuffix(actual, content) {
			t.Fatalf("wrote %q, and the snapshot has %q", content, actual)
		}
	}
}

// editRandomly makes one change. It uses few names, so that a path often changes its type.
func editRandomly(random *rand.Rand, root string) {
	pickPath := func() string {
		return root + "/" + []string{"a", "b", "a/a", "a/b", "a.b", "b/a/c", "c"}[random.IntN(7)]
	}
	// A step may fail for the current tree, which is harmless.
	switch path := pickPath(); random.IntN(7) {
	case 0:
		_ = os.RemoveAll(path)
	case 1:
		_ = os.Rename(path, pickPath())
	case 2:
		_ = os.Chmod(path, 0o755)
	case 3:
		_ = os.Symlink("/nowhere/at/all", path)
	default:
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.WriteFile(path, fmt.Append(nil, random.IntN(100)), 0o644)
	}
}

func TestSnapshotsAreImmutable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	random := rand.New(rand.NewPCG(1, 2))
	taken := map[string]map[string]string{}
	var live []*workspace.ActiveSnapshot
	var pending []*changeset.Changes
	assertUnchanged := func(step int, active *workspace.ActiveSnapshot) {
		t.Helper()
		if actual := readTree(t, active.LowerDirs[0].Dir); !maps.Equal(actual, taken[active.ID]) {
			t.Fatalf("step %d:\nactual   %q\nexpected %q", step, actual, taken[active.ID])
		}
	}
	for step := range 60 {
		for range random.IntN(4) {
			editRandomly(random, f.Repo)
		}
		active := f.mustPrepare(workspace.Options{})
		taken[active.ID] = readTree(t, f.Repo)
		assertUnchanged(step, active)
		for live = append(live, active); len(live) > random.IntN(4); live = live[1:] {
			assertUnchanged(step, live[0])
			keep := random.IntN(2) == 0
			testkit.Must(t, live[0].Release(keep))
			if keep {
				pending = append(pending, &changeset.Changes{Snapshot: live[0].ID})
			}
		}
		if random.IntN(5) == 0 {
			_, err := f.GC(context.Background(), pending)
			testkit.Must(t, err)
		}
		if len(pending) > 0 && random.IntN(2) == 0 {
			earlier := f.mustPrepare(workspace.Options{SnapshotID: pending[random.IntN(len(pending))].Snapshot})
			assertUnchanged(step, earlier)
			testkit.Must(t, earlier.Release(false))
		}
	}
	if slots := f.countPoolEntries("slots"); slots > 5 {
		t.Errorf("at most 4 runs were live, but there are %d slots", slots)
	}
}

func TestInterruptedOrCorruptSlotIsRepaired(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"killed during an update": `printf 'README.md\0half\0' > journal; echo torn > tree/README.md; touch tree/half`,
		"damaged manifest":        "truncate -s 100 manifest; rm tree/README.md",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "")
			expected := f.readSnapshot(workspace.Options{})
			f.Sh("cd ../state/snapshots/slots/*; " + script)
			if actual := f.readSnapshot(workspace.Options{}); !maps.Equal(actual, expected) {
				t.Errorf("got %q, expected %q", actual, expected)
			}
		})
	}
}

func TestReopenFindsTheLeaseOfACrashedRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	first := f.mustPrepare(workspace.Options{})
	f.Sh("echo later > README.md")
	f.readSnapshot(workspace.Options{})
	_, err := f.GC(context.Background(), nil)
	testkit.Must(t, err)

	again, err := workspace.Open(f.Repo, f.stateDir).Reopen(context.Background(), "1")
	testkit.Must(t, err)
	if actual := f.Read(again.LowerDirs[0].Dir + "/README.md"); again.ID != first.ID || actual != "hello\n" {
		t.Errorf("got snapshot %s with %q", again.ID, actual)
	}
}

func TestGCKeepsOneSnapshotWhileTheWorkTreeExists(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	first := f.mustPrepare(workspace.Options{})
	f.Sh("echo later > README.md")
	f.readSnapshot(workspace.Options{})
	testkit.Must(t, first.Release(false))
	for _, expected := range []int{1, 0} {
		freed, err := f.GC(context.Background(), nil)
		testkit.Must(t, err)
		slotCount := f.countPoolEntries("slots")
		packFileCount := f.countPoolEntries("history/pack")
		if freed == 0 || slotCount != expected || packFileCount != 2*expected {
			t.Errorf("freed %d bytes, and left %d slots and %d pack files", freed, slotCount, packFileCount)
		}
		testkit.Must(t, os.RemoveAll(f.Repo))
	}
	if _, err := f.prepareSnapshot(workspace.Options{SnapshotID: first.ID}); api.ExitCode(err) != 3 {
		t.Errorf("asked for a snapshot that is gone, and got %v", err)
	}
}
