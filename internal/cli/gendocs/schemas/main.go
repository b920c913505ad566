// Command schemas generates the JSON Schemas in docs/schema from the Go types that Cordon decodes and encodes.
// It runs at the repository root.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const outputDirectory = "docs/schema"

func main() {
	files, err := generateSchemas(".")
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(outputDirectory, name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generateSchemas returns the content of each schema by file name. repoRoot is the root of Cordon's source tree.
func generateSchemas(repoRoot string) (map[string][]byte, error) {
	builders := map[string]func() (*jsonschema.Schema, error){
		"config.schema.json": buildConfigSchema,
		"policy.schema.json": buildPolicySchema,
		"tasks.schema.json":  buildTasksSchema,
		"result.schema.json": func() (*jsonschema.Schema, error) { return buildResultSchema(repoRoot) },
	}
	files := map[string][]byte{}
	for name, buildSchema := range builders {
		schema, err := buildSchema()
		if err != nil {
			return nil, fmt.Errorf("build %s: %w", name, err)
		}
		schema.Schema = "https://json-schema.org/draft/2020-12/schema"
		content, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", name, err)
		}
		files[name] = append(content, '\n')
	}
	return files, nil
}

// annotations adds what a Go type cannot express to the properties of a schema. A key is a dotted property path, in
// which [] selects the items of an array and * the values of a map.
type annotations map[string]jsonschema.Schema

// applyTo copies the non-zero fields of each annotation into root. It fails for a path that root does not have.
func (a annotations) applyTo(root *jsonschema.Schema) error {
	for propertyPath, annotation := range a {
		schema := root
		for name := range strings.SplitSeq(propertyPath, ".") {
			switch name {
			case "":
			case "[]":
				schema = schema.Items
			case "*":
				schema = schema.AdditionalProperties
			default:
				schema = schema.Properties[name]
			}
			if schema == nil {
				return fmt.Errorf("annotate %s: the type has no %q", propertyPath, name)
			}
		}
		if annotation.Type != "" {
			schema.Types = nil
		}
		for field, value := range reflect.ValueOf(annotation).Fields() {
			if !value.IsZero() {
				reflect.ValueOf(schema).Elem().FieldByIndex(field.Index).Set(value)
			}
		}
	}
	return nil
}

func toEnum(values ...string) []any {
	enum := make([]any, len(values))
	for i, value := range values {
		enum[i] = value
	}
	return enum
}
