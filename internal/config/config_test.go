package config

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

func parseTestLayers(user, repo string, environment map[string]string) (*layerStack, error) {
	userFile := &yamlconf.File{Name: "user.yml", Data: []byte(user)}
	repoFile := &yamlconf.File{Name: "repo.yml", Data: []byte(repo)}
	return parseLayers("/repo", userFile, repoFile, func(name string) string { return environment[name] })
}

func TestRepositorySettingsThatNeedTrust(t *testing.T) {
	t.Parallel()
	const user = "{timeout: 10m, max_retries: 2, notifications: false, agent: a}"
	for repo, requiresTrust := range map[string]bool{
		"{timeout: 5m, max_retries: 1, verify: make, setup: npm ci, agent: a, engine: auto, model: }": false,

		"timeout: 11m": true, "timeout: 0": true, "max_retries: 3": true, "notifications: true": true,
		"agent: b": true, "engine: docker": true, "result_dir: out": true, "toolchains: /opt/x": true,
		"kube: {namespace: a}": true, "setup: {command: a, allow: a.test}": true,
		"hooks: {event: PreToolUse, command: a}": true,
	} {
		layers, err := parseTestLayers(user, repo, nil)
		if err != nil {
			t.Fatal(err)
		}
		isWithheld := !reflect.DeepEqual(layers.mergeSettings(false).ListRows(), layers.mergeSettings(true).ListRows())
		if (len(layers.trustRequest.Statements) > 0) != requiresTrust || isWithheld != requiresTrust {
			t.Errorf("%s: statements = %v, withheld = %t", repo, layers.trustRequest.Statements, isWithheld)
		}
	}
}

func TestLayerPrecedence(t *testing.T) {
	t.Parallel()
	layers, err := parseTestLayers(
		"{timeout: 1h, agent: a, model: m, toolchains: /u, hooks: {id: x, event: PreToolUse, command: u}}",
		"{timeout: 2h, max_retries: 3, image: r, toolchains: r, hooks: {id: x, event: pretooluse, command: r}}",
		map[string]string{"CORDON_TIMEOUT": "90", "CORDON_VERIFY": "[ -f a ]", "CORDON_KUBE_PULL_SECRETS": "[a, b]"})
	if err != nil {
		t.Fatal(err)
	}
	request := api.Request{Image: "flag", Agent: &api.AgentRequest{Name: "b"}}
	layers.mergeSettings(true).FillRequest(&request, "max_retries", "image")
	expectedHook := api.Hook{ID: "x", Event: "PreToolUse", Command: "r", Timeout: defaultHookTimeout}
	for name, pair := range map[string][2]any{
		"timeout":           {request.Timeout, 90 * time.Second},
		"max_retries":       {request.MaxRetries, 0},
		"image":             {request.Image, "flag"},
		"image provenance":  {request.Provenance.Repository.Image, ""},
		"model":             {request.Agent.Model, ""},
		"verify":            {request.Verify, []string{"[ -f a ]"}},
		"toolchains":        {request.Toolchains, []string{"/u", "/repo/r"}},
		"kube.pull_secrets": {request.EngineConfig.Kube.PullSecrets, []string{"a", "b"}},
		"hooks":             {request.Hooks, []api.Hook{expectedHook}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s = %v, expected %v", name, pair[0], pair[1])
		}
	}
}

func TestInvalidSettingsAreRejected(t *testing.T) {
	t.Parallel()
	for file, expected := range map[string]string{
		"timout: 5":                           "unknown key",
		"network: {}":                         "is policy",
		"[a]":                                 "must be a mapping",
		"kube: a":                             "must be a mapping",
		"kube.context: a\nkube: {context: b}": "user.yml:2: kube.context is set twice",
		"retention: 30":                       "no unit",
		"engine: vm":                          "unknown value",
		"prompt_patterns: '('":                "missing closing",
		"setup: {allow: a.test}":              "no command",
		"setup: {command: a, allow: a/b}":     "user.yml:1: cannot use",
		"hooks: {event: PreToolUse}":          "needs an event and a command",
	} {
		if _, err := parseTestLayers(file, "", nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: error = %v, expected %q", file, err, expected)
		}
	}
}

func TestEditSetting(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, key, value, expected string }{
		{"# comment\n", "Max-Retries", "2", "# comment\nmax_retries: 2\n"},
		{"timeout: soon # why\n", "timeout", "300", "timeout: 5m # why\n"},
		{"kube: {context: a, namespace: b}\n", "kube.namespace", "c", "kube: {context: a, namespace: c}\n"},
		{"kube:\n  node_selector:\n    a: b\n", "kube.node_selector", "{c: d}", "kube:\n  node_selector: {\"c\": \"d\"}\n"},
		{"verify:\n  - a\nagent: b\n", "verify", "x: 'y' #z", "verify: [\"x: 'y' #z\"]\nagent: b\n"},
		{"agent: &a x\nmodel: *a\n", "agent", "y", ""},
		{"", "kube", "{context: a, namespace: b}", ""},
		{"agent: [", "model", "a", ""},
	} {
		actual, err := editSetting(&yamlconf.File{Name: "f", Data: []byte(c.file)}, c.key, c.value)
		if string(actual) != c.expected || (err != nil) != (c.expected == "") {
			t.Errorf("%+v: got %q, %v", c, actual, err)
		}
	}
}

func TestEditedValueIsReadBack(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	fragments := []string{"a", " ", ":", "#", `"`, "'", `\`, "\n", "\t", "-", "*", ",", "é", "0", "null", "]", "}"}
	layouts := []string{"", "model: m # comment\nverify:\n- v\n", "{model: m, agent: a}"}
	for range 1000 {
		value := ""
		for range 1 + random.IntN(4) {
			value += fragments[random.IntN(len(fragments))]
		}
		file := &yamlconf.File{Name: "f", Data: []byte(layouts[random.IntN(len(layouts))])}
		for _, key := range []string{"model", "verify"} {
			var err error
			file.Data, err = editSetting(file, key, value)
			if err != nil {
				t.Fatalf("set %s to %q: %v", key, value, err)
			}
		}
		parsed, err := parseFile(file, "/")
		if err != nil || parsed.values.Model != value || !slices.Equal(parsed.values.Verify, []string{value}) {
			t.Fatalf("value %q: file %q, error %v", value, file.Data, err)
		}
	}
}

// fakeWorkspace counts the calls of Trust.
type fakeWorkspace struct {
	Workspace
	root       string
	trustCount int
}

func (w *fakeWorkspace) Root() string { return w.root }

func (w *fakeWorkspace) Trust(...trust.Request) ([]trust.Review, error) {
	w.trustCount++
	return nil, nil
}

func TestInitKeepsAndDoesNotTrustExistingFiles(t *testing.T) {
	t.Parallel()
	w := &fakeWorkspace{root: t.TempDir()}
	err := os.CopyFS(w.root, fstest.MapFS{"Cargo.toml": {}, ".cordon/policy.yaml": {}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := Init(w)
	if err != nil || !slices.Equal(result.Written, []string{".cordon/config.yml"}) || w.trustCount != 0 {
		t.Fatalf("Init = %+v, %v, with %d calls of Trust", result, err, w.trustCount)
	}
	if _, err := SetForRepo(w.root, "timeout", "5m"); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join(w.root, result.Written[0]))
	if err != nil || !bytes.Contains(content, []byte("# verify: [cargo test]")) ||
		!bytes.HasSuffix(content, []byte("\ntimeout: 5m\n")) {
		t.Errorf("content = %q, %v", content, err)
	}
}

func TestDetectEcosystems(t *testing.T) {
	t.Parallel()
	actual := detectEcosystems(fstest.MapFS{
		"package.json": {}, "yarn.lock": {}, "a/b/go.mod": {}, "a/b/c/pom.xml": {}, "vendor/Cargo.toml": {},
	})
	expected := []ecosystem{{"yarn.lock", "npm", "yarn install --frozen-lockfile", ""}, {"a/b/go.mod", "go", "", ""}}
	if !slices.Equal(actual, expected) {
		t.Errorf("ecosystems = %v, expected %v", actual, expected)
	}
}
