package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/sandbox/api"
)

func buildResultSchema(repoRoot string) (*jsonschema.Schema, error) {
	schema, err := jsonschema.For[api.Result](nil)
	if err != nil {
		return nil, err
	}
	adjustResultSchema(schema)
	constants, err := readStringConstants(filepath.Join(repoRoot, "sandbox", "api"))
	if err != nil {
		return nil, err
	}
	// A request with invalid input starts no run, so it has no result.
	reasons := slices.DeleteFunc(constants["Reason"], func(r string) bool { return r == string(api.ReasonBadInput) })
	return schema, annotations{
		"": {
			Title: "Cordon result",
			Description: "One run, as `cordon show --json` prints it and task-N-result.json contains it. " +
				"A later release may add keys without changing `schema`.",
		},
		"schema":    {Const: new(any(api.ResultSchema))},
		"id":        {Description: "The run's number in its work tree.", Minimum: new(1.0)},
		"state":     {Enum: toEnum(constants["State"]...)},
		"review":    {Description: "The status of the changes, or none.", Enum: toEnum(constants["Review"]...)},
		"exit_code": {Description: "Cordon's exit code. Null until the run ends."},
		"reason":    {Description: "Empty until the run ends.", Enum: toEnum(append([]string{""}, reasons...)...)},
		"cause":     {Description: "Why the run did not succeed."},
		"fix":       {Description: "The next step after a failure."},

		"command_exit_code": {Description: "The workload's exit code, or null if it never exited."},
		"billing":           {Description: "Which of the agent's credentials was used."},
		"image":             {Description: "host, or a reference pinned by digest."},
		"base_commit":       {Description: "HEAD at the start. Empty outside a git repository."},
		"from":              {Description: "The runs whose changes are included."},
		"imported":          {Description: "The run is from another clone. Apart from its changes, it is unverified."},
		"audit_error":       {Description: "Why the audit log lacks events, if it does."},
		"uncollected":       {Description: "The changes have not been collected, so changes and commits are unknown."},
		"started":           {Format: "date-time"},
		"ended":             {Format: "date-time"},
		"attempts":          {Minimum: new(0.0)},
		"summary":           {Description: "The agent's last message."},

		"checks.[].output":   {Description: "The end of the command's output."},
		"changes.[]":         {Required: []string{"path", "kind", "flagged"}},
		"changes.[].kind":    {Enum: toEnum(constants["ChangeKind"]...)},
		"changes.[].flagged": {Description: "The file is executed automatically on the host or in CI."},
		"stashes":            {Description: "The stashes that the workload made, oldest first."},
		"left_out":           {Description: "Paths that the workload wrote and that were not collected."},
		"denied.[].kind":     {Enum: toEnum("network", "request", "secret", "command", "file", "hook")},
		"denied.[].count":    {Minimum: new(1.0)},
		"denied.[].rule":     {Description: "The file and line of the rule that denied it."},
		"denied.[].fix":      {Description: "The flag or the edit that would allow it."},
		"question":           {Description: "What a run in needs_input waits for."},
		"overlaps":           {Description: "In a list: the other pending runs that change the same files."},
		"conflicts":          {Description: "In a list: the run no longer merges cleanly."},
	}.applyTo(schema)
}

// adjustResultSchema allows additional keys, which later releases may add, and forbids null arrays, which Cordon
// never writes.
func adjustResultSchema(schema *jsonschema.Schema) {
	schema.AdditionalProperties = nil
	if schema.Items != nil {
		schema.Type = "array"
		schema.Types = nil
		adjustResultSchema(schema.Items)
	}
	for _, property := range schema.Properties {
		adjustResultSchema(property)
	}
}

// readStringConstants returns the values of the typed string constants of the package in dir, by type name.
// Reflection cannot enumerate constants.
func readStringConstants(dir string) (map[string][]string, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	constants := map[string][]string{}
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, fmt.Errorf("read constants: %w", err)
		}
		for node := range ast.Preorder(parsed) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			typeName, isTyped := spec.Type.(*ast.Ident)
			literal, isLiteral := spec.Values[0].(*ast.BasicLit)
			if isTyped && isLiteral && literal.Kind == token.STRING {
				constants[typeName.Name] = append(constants[typeName.Name], strings.Trim(literal.Value, `"`))
			}
		}
	}
	return constants, nil
}
