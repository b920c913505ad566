package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

const repoRoot = "../../../.."

func TestCommittedSchemasAreCurrent(t *testing.T) {
	t.Parallel()
	files, err := generateSchemas(repoRoot)
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range files {
		committed, err := os.ReadFile(filepath.Join(repoRoot, outputDirectory, name))
		if err != nil || !bytes.Equal(committed, expected) {
			t.Errorf("%s/%s is stale (read error: %v): run `make docs`", outputDirectory, name, err)
		}
	}
}

func TestSchemasValidateDocuments(t *testing.T) {
	t.Parallel()
	files, err := generateSchemas(repoRoot)
	if err != nil {
		t.Fatal(err)
	}
	cases := []struct {
		schema  string
		valid   []string
		invalid []string
	}{
		{
			"config",
			[]string{`null`, `{"timeout": 5, "verify": "a", "setup": "b", "retention": 0, "kube": {"grace": "5m"}}`},
			[]string{
				`{"timout": 5}`, `{"max_retries": 101}`, `{"engine": "vm"}`, `{"retention": 30}`, `{"setup": {}}`,
				`{"hooks": [{"command": "a"}]}`, `{"hooks": [{"event": "Stop"}]}`, `{"kube": {"grace": "5"}}`,
			},
		},
		{
			"policy",
			[]string{`{"files": null, "network": {"allow": ["a.test", {"host": "b.test", "paths": "/a"}]}}`},
			[]string{
				`{"network": {"alow": []}}`, `{"network": {"deny": [{"paths": []}]}}`, `{"git": {"history": "some"}}`,
				`{"secrets": {"A": "value"}}`, `{"secrets": {"A": {"from": "x", "hosts": []}}}`, `{"limits": {"pids": -1}}`,
			},
		},
		{
			"tasks",
			[]string{`{"tasks": [{"name": "a", "command": ["true"], "needs": "b"}]}`},
			[]string{`{}`, `{"tasks": null}`, `{"tasks": []}`, `{"tasks": [{}]}`, `{"tasks": [{"name": "a", "x": 1}]}`},
		},
		{"result", nil, []string{`{"schema": 1}`}},
	}
	for _, c := range cases {
		var schema jsonschema.Schema
		if err := json.Unmarshal(files[c.schema+".schema.json"], &schema); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, document := range slices.Concat(c.valid, c.invalid) {
			var value any
			if err := json.Unmarshal([]byte(document), &value); err != nil {
				t.Fatal(err)
			}
			err := resolved.Validate(value)
			if (err == nil) != slices.Contains(c.valid, document) {
				t.Errorf("%s: %s: validation error = %v", c.schema, document, err)
			}
		}
	}
}
