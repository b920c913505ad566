package policy_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/policy"
)

// testWorkspace describes /home/me/repo, to which the symlink /link also resolves.
var testWorkspace = policy.Workspace{Root: "/home/me/repo", ResolvePath: func(path string) string {
	if path == "/link" {
		return "/home/me/repo"
	}
	if slices.Contains([]string{"/home", "/home/me", "/home/me/repo", "/home/me/repo/lib", "/lib", "/etc"}, path) {
		return path
	}
	return ""
}}

func resolveTestPreset(name string) ([]*url.URL, error) {
	if name != "npm" {
		return nil, errors.New("no mirror")
	}
	return []*url.URL{{Scheme: "https", Host: "npm.test"}}, nil
}

// parsePolicy merges the policy files under ceilingFile, which is empty for no ceiling.
func parsePolicy(ceilingFile string, files ...string) (*policy.Policy, error) {
	options := policy.Options{Workspace: testWorkspace, Presets: resolveTestPreset, Defaults: policy.Limits{Pids: 100}}
	if ceilingFile != "" {
		var err error
		options.Ceiling, err = policyload.ParseCeiling("ceiling.yml", []byte(ceilingFile))
		if err != nil {
			return nil, err
		}
	}
	var layers []*policy.Layer
	for _, file := range files {
		layer, err := policyload.ParseLayer("policy.yml", []byte(file), "/dir")
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return policy.New(options, layers...)
}

func mustParsePolicy(t *testing.T, ceilingFile string, files ...string) *policy.Policy {
	t.Helper()
	p, err := parsePolicy(ceilingFile, files...)
	if err != nil {
		t.Fatalf("parse %q under %q: %v", files, ceilingFile, err)
	}
	return p
}

// assertError checks that err contains expected, or is nil if expected is empty.
func assertError(t *testing.T, input string, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Errorf("%q: error = %v, expected %q", input, err, expected)
	}
}
