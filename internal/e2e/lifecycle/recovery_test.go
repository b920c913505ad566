//go:build linux

package lifecycle

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/fakeengine"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// unreliableEngine fails the calls named failingCall, or blocks them until their context ends.
type unreliableEngine struct {
	failingCall string
	blocks      bool
	failures    atomic.Int32
}

func (e *unreliableEngine) openClient(t *testing.T, env *testkit.Env) *sandbox.Client {
	inject := func(ctx context.Context, call string) error {
		if call != e.failingCall {
			return nil
		}
		e.failures.Add(1)
		if e.blocks {
			<-ctx.Done()
			return ctx.Err()
		}
		return errors.New("the daemon is down")
	}
	client, err := sandbox.Open(sandbox.Options{
		Dir: env.Repo, StateDir: filepath.Join(env.Root, "state"), Engines: []api.Engine{&fakeengine.Engine{Inject: inject}},
	})
	testkit.Must(t, err)
	return client
}

func newRequest(script string, from ...string) api.Request {
	return api.Request{Engine: fakeengine.Name, Command: []string{"sh", "-ec", script}, From: from}
}

func listSandboxDirs(t *testing.T, env *testkit.Env) []string {
	dirs, err := filepath.Glob(filepath.Join(env.Root, "state/trees/*/runs/*/cordon-*"))
	testkit.Must(t, err)
	return dirs
}

func TestPromise4EveryReaderRefusesARunUntilItIsCollected(t *testing.T) {
	t.Parallel()
	env, ctx := testkit.New(t), t.Context()
	engine := &unreliableEngine{}
	_, err := engine.openClient(t, env).Run(ctx, newRequest("echo older > file"))
	testkit.Must(t, err)
	engine.failingCall = "engine.OpenDiff"
	result, err := engine.openClient(t, env).Run(ctx, newRequest("echo newer > file", "1"))
	if api.ExitCode(err) != api.ExitEnvironment || !result.Uncollected || result.Review != api.ReviewPending {
		t.Fatalf("Run returned %+v, %v; expected a pending, uncollected run and exit code 4", result, err)
	}

	readers := map[string]func(*sandbox.Client) error{
		"Diff":   func(c *sandbox.Client) error { return c.Diff(ctx, "2", io.Discard, sandbox.DiffOptions{}) },
		"Export": func(c *sandbox.Client) error { return c.Export(ctx, "2", io.Discard) },
		"Merge":  func(c *sandbox.Client) error { _, err := c.Merge(ctx, "2", api.MergeOptions{}); return err },
		"Merge with a check": func(c *sandbox.Client) error {
			_, err := c.Merge(ctx, "2", api.MergeOptions{Verify: []string{"true"}})
			return err
		},
		"Run from it": func(c *sandbox.Client) error { _, err := c.Run(ctx, newRequest("true", "2")); return err },
		"Update":      func(c *sandbox.Client) error { _, err := c.NewRebaseRequest(ctx, "2", ""); return err },
		"Restart":     func(c *sandbox.Client) error { _, err := c.NewRestartRequest(ctx, "2"); return err },
		"Evidence": func(c *sandbox.Client) error {
			_, err := c.WriteAttestationInputs(ctx, "2", io.Discard, io.Discard)
			return err
		},
	}
	for name, read := range readers {
		err := read(engine.openClient(t, env))
		if api.ExitCode(err) != api.ExitEnvironment || !strings.Contains(err.Error(), "the daemon is down") {
			t.Errorf("%s returned %v, expected exit code 4 with the cause", name, err)
		}
	}
	_, err = engine.openClient(t, env).GC(ctx, 0)
	testkit.Must(t, err)

	engine.failingCall = ""
	_, err = engine.openClient(t, env).Merge(ctx, "2", api.MergeOptions{})
	testkit.Must(t, err)
	if actual := env.Read("file"); actual != "newer\n" {
		t.Errorf("the merge brought %q, expected the newer content", actual)
	}
}

func TestReadOnlyCommandsRecoverOnceAndUnderATimeout(t *testing.T) {
	t.Parallel()
	env, ctx := testkit.New(t), t.Context()
	engine := &unreliableEngine{failingCall: "engine.OpenDiff"}
	if _, err := engine.openClient(t, env).Run(ctx, newRequest("echo work > file")); err == nil {
		t.Fatal("Run succeeded without its layer")
	}
	engine.blocks = true
	engine.failures.Store(0)
	client := engine.openClient(t, env)
	results, err := client.List(ctx)
	testkit.Must(t, err)
	_, err = client.Wait(ctx, "1")
	testkit.Must(t, err)
	if count := engine.failures.Load(); count != 1 || !results[0].Uncollected {
		t.Errorf("recovery ran %d times and List returned %+v; expected one attempt and an uncollected run", count,
			results[0])
	}
}

func TestDiscardRemovesASandboxThatCannotBeCollected(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	engine := &unreliableEngine{failingCall: "layer.Walk"}
	_, _ = engine.openClient(t, env).Run(t.Context(), newRequest("echo work > file"))
	if len(listSandboxDirs(t, env)) != 1 {
		t.Fatal("the sandbox was not kept")
	}
	result, err := engine.openClient(t, env).Discard(t.Context(), "1")
	testkit.Must(t, err)
	if dirs := listSandboxDirs(t, env); len(dirs) > 0 || result.Review != api.ReviewDiscarded {
		t.Errorf("after Discard the review is %q and these sandboxes are left: %q", result.Review, dirs)
	}
}

func TestEverySandboxThatCouldNotBeRemovedIsRemovedLater(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	engine := &unreliableEngine{failingCall: "engine.Remove"}
	request := newRequest("echo work > file")
	request.Verify = []string{"true", "true"}
	_, err := engine.openClient(t, env).Run(t.Context(), request)
	testkit.Must(t, err)
	if dirs := listSandboxDirs(t, env); len(dirs) != 3 {
		t.Fatalf("expected the task's and two checks' sandboxes, found %q", dirs)
	}
	engine.failingCall = ""
	testkit.Must(t, engine.openClient(t, env).Recover(t.Context()))
	if dirs := listSandboxDirs(t, env); len(dirs) > 0 {
		t.Errorf("these sandboxes are left: %q", dirs)
	}
}

func TestADamagedRecordBlocksNoOtherRun(t *testing.T) {
	t.Parallel()
	for name, keepsIndex := range map[string]bool{"with the index": true, "without the index": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			env.RunInSandbox("echo one > one").AssertExitCode(0)
			env.RunInSandbox("echo two > two").AssertExitCode(0)
			tree := env.Sh("echo ~/.local/state/cordon/trees/*/runs")
			recordPath := tree + "/1/record.json"
			record := env.Read(recordPath)
			env.Write(recordPath, record[:len(record)/2])
			if !keepsIndex {
				testkit.Must(t, os.Remove(tree+"/../index"))
			}
			env.Cordon("list").AssertExitCode(0)
			env.Cordon("list", "--json").AssertExitCode(0).AssertContains("is damaged", `"two"`)
			env.Cordon("merge", "1").AssertExitCode(4).AssertContains("is damaged", "cordon discard 1 --yes")
			env.Cordon("merge", "2").AssertExitCode(0)
			env.Cordon("gc", "--retention", "0s").AssertExitCode(0).AssertContains("is damaged")

			// gc has kept the run's objects, so a repaired record still merges.
			env.Write(recordPath, record)
			env.Cordon("diff", "1").AssertExitCode(0).AssertContains("+one")
			env.Write(recordPath, "")
			env.Cordon("discard", "1", "--yes").AssertExitCode(0)
			env.Cordon("gc").AssertExitCode(0).AssertNotContains("is damaged")
		})
	}
}

func TestAStoredRequestDoesNotCarryTrust(t *testing.T) {
	t.Parallel()
	client := (&unreliableEngine{}).openClient(t, testkit.New(t))
	request := newRequest("true")
	request.Trust = true
	_, err := client.Run(t.Context(), request)
	testkit.Must(t, err)
	stored, err := client.GetRequest(t.Context(), "1")
	if err != nil || stored.Trust || len(stored.Command) == 0 {
		t.Errorf("GetRequest returned %+v, %v; expected the request without Trust", stored, err)
	}
}
