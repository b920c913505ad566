package runner

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/sandbox/api"
)

// newRecord returns a pending run that changes one file on snapshotID.
func newRecord(id int, snapshotID string, from ...int) *store.Record {
	return &store.Record{
		Result:  api.Result{ID: id, From: from, Review: api.ReviewPending},
		Changes: &changeset.Changes{Snapshot: snapshotID, Files: []changeset.File{{Path: "file"}}},
	}
}

func TestNewParentSet(t *testing.T) {
	t.Parallel()
	merged, onBranch, imported, empty := newRecord(5, "a"), newRecord(6, "a"), newRecord(7, "a"), newRecord(8, "a")
	merged.Result.Review = api.ReviewMerged
	onBranch.Result.Review, onBranch.MergedTo = api.ReviewMerged, "branch"
	imported.Result.Imported = true
	empty.Changes.Files = nil
	type records = []*store.Record
	cases := []struct {
		name     string
		parents  records
		rebase   bool
		expected string
	}{
		{"no parent", nil, false, `snapshot="" ready=false combine=0 ancestors=[]`},
		{"one parent", records{newRecord(2, "a", 1)}, false, `snapshot="a" ready=true combine=0 ancestors=[1 2]`},
		{
			"a parent and its ancestor",
			records{newRecord(1, "a"), newRecord(2, "a", 1)},
			false,
			`snapshot="a" ready=true combine=0 ancestors=[1 2]`,
		},
		{
			"siblings",
			records{newRecord(1, "a"), newRecord(2, "a")},
			false,
			`snapshot="a" ready=false combine=2 ancestors=[1 2]`,
		},
		{
			"two snapshots",
			records{newRecord(1, "a"), newRecord(2, "b")},
			false,
			`snapshot="" ready=false combine=2 ancestors=[1 2]`,
		},
		{"a rebase", records{newRecord(1, "a")}, true, `snapshot="" ready=false combine=1 ancestors=[1]`},
		{"a merged parent", records{merged}, false, `snapshot="" ready=false combine=0 ancestors=[]`},
		{"merged and pending", records{merged, newRecord(1, "a")}, false, `snapshot="" ready=false combine=1 ancestors=[1]`},
		{"merged to a branch", records{onBranch}, false, `snapshot="a" ready=true combine=0 ancestors=[6]`},
		{"imported", records{imported}, false, `snapshot="" ready=false combine=1 ancestors=[7]`},
		{"without changes", records{empty}, false, `snapshot="" ready=false combine=0 ancestors=[8]`},
	}
	for _, tc := range cases {
		set := newParentSet(tc.parents, tc.rebase)
		actual := fmt.Sprintf("snapshot=%q ready=%t combine=%d ancestors=%v",
			set.snapshotID, set.changes != nil, len(set.toCombine), set.ancestorIDs)
		if actual != tc.expected {
			t.Errorf("%s: %s, expected %s", tc.name, actual, tc.expected)
		}
	}
}

func TestChooseImage(t *testing.T) {
	t.Parallel()
	local := engine.Capabilities{SupportsHostPaths: true}
	remote := engine.Capabilities{Form: engine.FormDaemon}
	cluster := engine.Capabilities{Form: engine.FormReference}
	cases := []struct {
		requested    string
		capabilities engine.Capabilities
		expected     string
		expectedCode int
	}{
		{"", local, api.HostImage, 0},
		{"", remote, images.Default, 0},
		{"", cluster, "", api.ExitInput},
		{api.HostImage, remote, "", api.ExitEnvironment},
		{"node:26", cluster, "node:26", 0},
	}
	for _, tc := range cases {
		actual, err := chooseImage(tc.requested, "test", tc.capabilities)
		if actual != tc.expected || api.ExitCode(err) != tc.expectedCode {
			t.Errorf("%q on %+v: image = %q, error = %v", tc.requested, tc.capabilities, actual, err)
		}
	}
}

func TestResolveRuntime(t *testing.T) {
	t.Parallel()
	cases := []struct {
		engineName, runtimeName, expectedEngine string
		expectedCode                            int
	}{
		{"", "", "", 0},
		{"native", "default", "native", 0},
		{"", "runsc", "docker", 0},
		{"AUTO", "runsc", "docker", 0},
		{"native", "runsc", "native", api.ExitInput},
		{"kube", "runsc", "kube", api.ExitInput},
	}
	for _, tc := range cases {
		request := api.Request{Engine: tc.engineName, EngineConfig: api.EngineConfig{Runtime: tc.runtimeName}}
		if err := resolveRuntime(&request); api.ExitCode(err) != tc.expectedCode || request.Engine != tc.expectedEngine {
			t.Errorf("%+v: engine = %q, error = %v", tc, request.Engine, err)
		}
	}
}

func TestRedactEnvironmentKeepsOnlyWhatTheUserDidNotPass(t *testing.T) {
	t.Parallel()
	env := []string{"PATH=/bin", "HOME=/passed", "LANG=C", "TOKEN=made-up", "TERM=xterm"}
	redactEnvironment(env, []string{"LANG=C"}, []string{"TOKEN", "HOME"})
	expected := []string{"PATH=/bin", "HOME=<redacted>", "LANG=C", "TOKEN=<redacted>", "TERM=<redacted>"}
	if !slices.Equal(env, expected) {
		t.Errorf("environment = %q, expected %q", env, expected)
	}
}

func TestPromptQueueClosesOnceItIsFoundEmpty(t *testing.T) {
	t.Parallel()
	var queue promptQueue
	if queue.EnqueuePrompt("too early") {
		t.Error("a queue that was never opened accepted a prompt")
	}
	queue.open()
	queue.EnqueuePrompt("one")
	queue.EnqueuePrompt("two")
	if actual := queue.take(); actual != "one\n\ntwo" || !queue.EnqueuePrompt("three") || queue.take() != "three" {
		t.Errorf("first prompts = %q, expected both, and a queue that stays open", actual)
	}
	if queue.take() != "" || queue.EnqueuePrompt("too late") {
		t.Error("the queue accepted a prompt that no turn will take")
	}
}

func TestAFollowUpRepeatsNoOptionOfOneRun(t *testing.T) {
	t.Parallel()
	record := newRecord(3, "a")
	if _, err := NewFollowUpRequest(record, "more"); api.ExitCode(err) != api.ExitInput {
		t.Errorf("a follow-up of a plain command: error = %v, expected exit code 3", err)
	}
	record.Request = api.Request{
		Command: []string{"-p", "old"}, Apply: true, Trust: true, Verify: []string{"make test"},
		Agent: &api.AgentRequest{Name: "claude", Passthrough: true},
	}
	actual, err := NewFollowUpRequest(record, "more")
	expected := api.Request{
		From: []string{
			"3",
		},
		Verify: []string{"make test"},
		Agent:  &api.AgentRequest{Name: "claude", Prompt: "more", Resume: 3},
	}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("request = %+v, error = %v; expected %+v", actual, err, expected)
	}
}

func TestIsSupportedGit(t *testing.T) {
	t.Parallel()
	for version, expected := range map[string]bool{
		"git version 2.34.0": true, "git version 2.39.5 (Apple Git-154)": true, "git version 3.0.0": true,
		"git version 2.9.5": false, "unknown": false,
	} {
		if actual := isSupportedGit(version); actual != expected {
			t.Errorf("isSupportedGit(%q) = %t", version, actual)
		}
	}
}
