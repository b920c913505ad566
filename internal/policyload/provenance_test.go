package policyload

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/sandbox/api"
)

func TestRefreshProvenanceOfStoredRequest(t *testing.T) {
	const hook = `{"event": "SessionStart", "command": "./hook"}`
	cases := []struct {
		name, stored            string
		current                 api.Request
		trust                   bool
		expected, expectedError string
	}{
		{
			name:     "values of the caller are kept",
			stored:   `{"image": "./Dockerfile", "hooks": [` + hook + `], "provenance": {}}`,
			expected: `{"image": "./Dockerfile", "hooks": [` + hook + `]}`,
		},
		{
			name: "values of the repository are removed",
			stored: `{"image": "./Dockerfile", "engine": "kube", "result_dir": "/out", "hooks": [` + hook + `],
				"provenance": {"repository": {"image": "./Dockerfile", "engine": "kube",
				"result_dir": "/out", "hooks": [` + hook + `]}}}`,
			expected: `{}`,
		},
		{
			name:     "values of the repository follow the current settings",
			stored:   `{"image": "old:1", "provenance": {"repository": {"image": "old:1"}}}`,
			current:  api.Request{Image: "new:1"},
			expected: `{"image": "new:1"}`,
		},
		{
			name:     "without provenance, an image that only a flag can have set is kept",
			stored:   `{"image": "node:26", "engine": "docker", "result_dir": "/out", "toolchains": ["/private"]}`,
			expected: `{"image": "node:26", "engine": "docker", "result_dir": "/out"}`,
		},
		{name: "without provenance, a build requires trust", stored: `{"image": "./Dockerfile"}`,
			expectedError: "Dockerfile"},
		{name: "without provenance, --trust is not repeated", stored: `{"image": "node:26", "trust": true}`,
			expectedError: "node:26"},
		{
			name:   "without provenance, a new --trust keeps the image",
			stored: `{"image": "node:26", "trust": true}`, trust: true,
			expected: `{"image": "node:26", "trust": true}`,
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			loader := &Loader{Tree: worktree.Open(t.TempDir(), t.TempDir()), Notify: func(string) {}}
			var applySettings func(*api.Request) error
			if c.current.Image != "" {
				applySettings = func(request *api.Request) error {
					request.Image = c.current.Image
					return nil
				}
			}
			req := decodeRequest(t, c.stored)
			req.MarkStored()
			req.Trust = c.trust
			err := loader.RefreshProvenance(&req, applySettings)
			if c.expectedError != "" {
				if err == nil || !strings.Contains(err.Error(), c.expectedError) {
					t.Fatalf("error = %v, expected %q", err, c.expectedError)
				}
				return
			}
			req.Provenance = nil
			if expected := decodeRequest(t, c.expected); err != nil || !reflect.DeepEqual(req, expected) {
				t.Errorf("request = %+v, error = %v, expected %+v", req, err, expected)
			}
		})
	}
}

func decodeRequest(t *testing.T, encoded string) (req api.Request) {
	if err := json.Unmarshal([]byte(encoded), &req); err != nil {
		t.Fatal(err)
	}
	return req
}
