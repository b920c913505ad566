//go:build linux

package project

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/internal/testkit"
)

const repositoryRoot = "../../../"

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return string(data)
}

func listManualPages(t *testing.T) []string {
	paths, err := filepath.Glob(repositoryRoot + "docs/*.md")
	testkit.Must(t, err)
	more, err := filepath.Glob(repositoryRoot + "docs/*/*.md")
	testkit.Must(t, err)
	return append(append(paths, more...), repositoryRoot+"README.md")
}

// validateAgainstSchema checks YAML or JSON against one of the published schemas.
func validateAgainstSchema(t *testing.T, name, document string) error {
	var schema jsonschema.Schema
	testkit.Must(t, json.Unmarshal([]byte(readFile(t, repositoryRoot+"docs/schema/"+name+".schema.json")), &schema))
	resolved, err := schema.Resolve(nil)
	testkit.Must(t, err)
	encoded, err := yaml.YAMLToJSON([]byte(document))
	testkit.Must(t, err)
	var value any
	testkit.Must(t, json.Unmarshal(encoded, &value))
	return resolved.Validate(value)
}

func TestResultsFollowTheirSchema(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	env.RunInSandbox("true").AssertExitCode(0)
	env.RunInSandbox("git mv README.md .envrc; git commit -qm move; mkfifo pipe; curl -s http://denied.test", "--verify",
		"false").AssertExitCode(1)
	env.Cordon("run", "--", "absent").AssertExitCode(4)
	for _, run := range []string{"1", "2", "3"} {
		testkit.Must(t, validateAgainstSchema(t, "result", env.Read(".cordon/results/task-"+run+"-result.json")))
	}
	if validateAgainstSchema(t, "result", `{"schema": 1}`) == nil {
		t.Error("the schema accepts anything")
	}
}

// A YAML block that starts with a file's name is such a file.
func TestTheManualsFilesAreAccepted(t *testing.T) {
	t.Parallel()
	block, count := regexp.MustCompile("(?s)```yaml\n(# [^\n]*(config|policy|tasks)\\.yml\n.*?)```"), 0
	for _, page := range listManualPages(t) {
		for _, found := range block.FindAllStringSubmatch(readFile(t, page), -1) {
			env, document, kind := testkit.NewWithoutNamespace(t), found[1], found[2]
			path := env.Home + "/.config/cordon/" + kind + ".yml"
			env.Write(path, document)
			env.Cordon(map[string][]string{"config": {"config", "show"}, "policy": {"policy", "check"},
				"tasks": {"batch", "--dry-run", path}}[kind]...).AssertExitCode(0)
			if err := validateAgainstSchema(t, kind, document); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			count++
		}
	}
	if count < 5 || validateAgainstSchema(t, "policy", "network: {alow: []}") == nil ||
		validateAgainstSchema(t, "config", "timout: 5") == nil {
		t.Errorf("only %d files were found, or a schema accepts anything", count)
	}
}

func TestTheSettingsAreAllInTheSchemaAndTheManual(t *testing.T) {
	t.Parallel()
	schema, manual := readFile(t, repositoryRoot+"docs/schema/config.schema.json"),
		readFile(t, repositoryRoot+"docs/settings.md")
	keys := strings.Fields(testkit.NewWithoutNamespace(t).Sh(
		"cordon config show > ../settings; awk 'NR > 1 { print $1 }' ../settings"))
	if !slices.Contains(keys, "timeout") {
		t.Fatalf("`cordon config show` lists %q, expected the setting timeout among them", keys)
	}
	for _, key := range keys {
		if !strings.Contains(schema, `"`+strings.TrimPrefix(key, "kube.")+`"`) || !strings.Contains(manual, "`"+key+"`") {
			t.Errorf("%s is missing", key)
		}
	}
}

func TestQuickStartCommandsSucceed(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(t *testing.T, env *testkit.Env) {
		var script string
		for _, found := range regexp.MustCompile("(?s)```sh\n(.*?)```").
			FindAllStringSubmatch(readFile(t, repositoryRoot+"docs/quick-start.md"), -1) {
			script += found[1]
		}
		env.Run(env.Command("sh", "-ec", script)).AssertExitCode(0).AssertContains("merged run 1", "denied: example.com")
	})
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	for _, page := range listManualPages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(readFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s", page, link[1])
			}
		}
	}
}

func TestEveryHelpHasAnExample(t *testing.T) {
	t.Parallel()
	env := testkit.NewWithoutNamespace(t)
	commandCount := 0
	var visit func(words ...string)
	visit = func(words ...string) {
		commandCount++
		help := env.Cordon(append(words, "--help")...).AssertExitCode(0).AssertContains("Examples:\n").Stdout
		listed, _, _ := strings.Cut(help[strings.Index(help, "Usage:"):], "Flags:")
		for _, subcommand := range regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`).FindAllStringSubmatch(listed, -1) {
			if subcommand[1] != "help" {
				visit(append(slices.Clip(words), subcommand[1])...)
			}
		}
	}
	visit()
	if commandCount < 20 {
		t.Errorf("found %d commands in the help output, expected at least 20", commandCount)
	}
}
