//go:build linux

package lifecycle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/fakeengine"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// workScript leaves one piece of work of each kind, and then creates the file $0 outside the sandbox.
const workScript = `
	git config user.name Test; git config user.email test@example.com
	echo committed > committed; git add committed; git commit -qm on-main
	git switch -qc side; echo side > side; git add side; git commit -qm on-side; git switch -q main
	echo uncommitted > uncommitted
	touch "$0"`

const runName = "subject"

// scenario is one repository with a fake engine, in which one run is made and reviewed.
type scenario struct {
	t        *testing.T
	env      *testkit.Env
	injector *injector
	// hasParent makes the run start on another run's changes, pass a check, and merge automatically.
	hasParent bool
}

func newScenario(t *testing.T, hasParent bool, index int, kind faultKind) *scenario {
	s := &scenario{t: t, env: testkit.New(t), injector: &injector{index: index, kind: kind}, hasParent: hasParent}
	s.injector.serveGit(t, s.env.Root)
	if hasParent {
		request := api.Request{Engine: fakeengine.Name, Command: []string{"sh", "-c", "echo parent > parent"}}
		_, err := s.openClient().Run(t.Context(), request)
		testkit.Must(t, err)
	}
	return s
}

// openClient returns a client that shares no memory with earlier ones, as each command has.
func (s *scenario) openClient() *sandbox.Client {
	client, err := sandbox.Open(sandbox.Options{
		Dir: s.env.Repo, StateDir: filepath.Join(s.env.Root, "state"),
		Engines: []api.Engine{&fakeengine.Engine{Inject: s.injector.injectEngineFault}},
	})
	testkit.Must(s.t, err)
	return client
}

func (s *scenario) getMarkerPath() string { return filepath.Join(s.env.Root, "work-written") }

func (s *scenario) isWorkWritten() bool {
	_, err := os.Stat(s.getMarkerPath())
	return err == nil
}

// executeCommands runs and reviews the work with the fault armed, and checks what each command claims.
func (s *scenario) executeCommands() {
	s.injector.setArmed(true)
	defer s.injector.setArmed(false)
	request := api.Request{Name: runName, Engine: fakeengine.Name, Command: []string{"sh", "-ec", workScript,
		s.getMarkerPath()}}
	if s.hasParent {
		request.From, request.Verify, request.Apply = []string{"1"}, []string{"test -e uncommitted"}, true
	}
	ctx := s.injector.newContext(s.t)
	result, err := s.openClient().Run(ctx, request)
	if err != nil && ctx.Err() != nil && !errors.Is(err, context.Canceled) {
		s.t.Errorf("Run was cancelled, but its error does not match context.Canceled: %v", err)
	}
	if !s.isWorkWritten() {
		if err == nil {
			s.t.Error("Run succeeded without running its command")
		}
		return
	}
	if result == nil {
		s.t.Fatalf("the workload ran, but Run returned no result: %v", err)
	}
	s.assertResultIsTruthful("Run", result)

	var patch bytes.Buffer
	err = s.openClient().Diff(s.injector.newContext(s.t), runName, &patch, sandbox.DiffOptions{})
	if err == nil && !s.hasParent && !strings.Contains(patch.String(), "+uncommitted") {
		s.t.Errorf("Diff succeeded without the work:\n%s", &patch)
	}
	if !s.hasParent {
		_ = s.openClient().Export(s.injector.newContext(s.t), runName, io.Discard)
		_, _ = s.openClient().GC(s.injector.newContext(s.t), 0)
	}
	if _, err := s.openClient().Merge(s.injector.newContext(s.t), runName, api.MergeOptions{}); err == nil {
		s.assertWorkIsMerged()
	}
}

func (s *scenario) assertResultIsTruthful(source string, result *api.Result) {
	s.t.Helper()
	listsFile := slices.ContainsFunc(result.Changes, func(change api.Change) bool { return change.Path == "uncommitted" })
	switch {
	case result.Review == api.ReviewMerged:
		s.assertWorkIsMerged()
	case result.Review != api.ReviewPending:
		s.t.Errorf("%s reports review %q for unmerged work", source, result.Review)
	case !result.Uncollected && (!listsFile || len(result.Commits) != 2):
		s.t.Errorf("%s reports incomplete changes as collected: %+v, commits %+v, notes %q, left out %+v",
			source, result.Changes, result.Commits, result.Notes, result.LeftOut)
	}
}

func (s *scenario) assertWorkIsMerged() {
	s.t.Helper()
	script := "git show main:committed side:side; cat uncommitted; git diff-index --cached --name-only HEAD"
	expected := "committed\nside\nuncommitted"
	if s.hasParent {
		script, expected = script+"; cat parent", expected+"\nparent"
	}
	if actual := s.env.Sh(script); actual != expected {
		s.t.Errorf("the checkout has %q, expected %q", actual, expected)
	}
}

// assertRecoverable checks that, without faults, the work merges and no sandbox is left.
func (s *scenario) assertRecoverable() {
	client := s.openClient()
	testkit.Must(s.t, client.Recover(s.t.Context()))
	if s.isWorkWritten() {
		result, err := client.Get(s.t.Context(), runName)
		testkit.Must(s.t, err)
		s.assertResultIsTruthful("Get", result)
		_, err = client.Merge(s.t.Context(), runName, api.MergeOptions{})
		testkit.Must(s.t, err)
		s.assertWorkIsMerged()
	}
	sandboxes, err := filepath.Glob(filepath.Join(s.env.Root, "state/trees/*/runs/*/cordon-*"))
	if err != nil || len(sandboxes) > 0 {
		s.t.Errorf("sandboxes are left after recovery: %q, %v", sandboxes, err)
	}
}

// Each engine and git call of a run and its review gets one fault, whose kind the seed chooses.
// TEST_CORDON_SEED=0 to 3 together give each call each kind.
func TestPromise4NoEngineOrGitFaultLosesWork(t *testing.T) {
	t.Setenv("PATH", linkGitWrapper(t)+":"+os.Getenv("PATH"))
	seed := int(getSeed())
	random := rand.New(rand.NewPCG(1, uint64(seed/len(faultKinds))))
	for _, hasParent := range []bool{false, true} {
		baseline := newScenario(t, hasParent, 0, faultNone)
		baseline.executeCommands()
		baseline.assertWorkIsMerged()
		for index, call := range baseline.injector.listCalls() {
			kind := faultKinds[(random.IntN(len(faultKinds))+seed)%len(faultKinds)]
			t.Run(fmt.Sprintf("parent=%t/%d/%s/%s", hasParent, index, call, kind), func(t *testing.T) {
				t.Parallel()
				s := newScenario(t, hasParent, index, kind)
				s.executeCommands()
				s.assertRecoverable()
			})
		}
	}
}
