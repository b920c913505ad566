package changeset

import (
	"strings"
	"testing"
)

func TestSensitivePathMatcher(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	runScript(t, root, `git init -q --template=; mkdir -p tools/hooks bin; : > bin/clean; ln -s env/dangling .envrc
		ln -s ../../shared/check tools/hooks/pre-commit; git config core.hooksPath tools/hooks
		git config filter.x.clean 'sh "bin/clean" %f'; git config include.path ../shared.gitconfig`)
	matcher, err := LoadSensitivePathMatcher(t.Context(), root)
	requireNoError(t, err)
	for path, expected := range map[Path]string{
		"":                             "",
		"src/main.go":                  "",
		".github/README.md":            "",
		"tools/other":                  "",
		"sub/.github/workflows/ci.yml": "CI runs it",
		"Jenkinsfile":                  "CI runs it",
		".VS\u200cCode/tasks.json":     "an editor",
		"app.code-workspace":           "an editor",
		".cordon/policy.yaml":          "Cordon's settings",
		"sub/HEAD":                     "git repository",
		"env/dangling":                 "a shell",
		"tools/hooks/pre-push":         hookReason,
		"shared/check":                 hookReason,
		"tools":                        linkReason,
		"bin/clean":                    "filter.x.clean",
		"shared.gitconfig":             "git reads",
	} {
		if actual := matcher.GetReason(path); (actual == "") != (expected == "") || !strings.Contains(actual, expected) {
			t.Errorf("Reason(%q) = %q, expected %q", path, actual, expected)
		}
	}
}
