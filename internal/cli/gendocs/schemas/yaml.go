package main

import (
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// buildYAMLSchema returns the schema of the documents that yamlconf decodes into t. jsonschema.For does not apply,
// because it follows the rules and the tags of encoding/json.
func buildYAMLSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[time.Duration](), reflect.TypeFor[policyload.SizeLimit]():
		return &jsonschema.Schema{Types: []string{"string", "number"}}
	case reflect.TypeFor[policyload.SecretsSection]():
		entry := buildObjectSchema(reflect.TypeFor[policyload.SecretEntry]())
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: entry}
	case reflect.TypeFor[policyload.RuleEntry](), reflect.TypeFor[config.Setup]():
		return withTypes(buildObjectSchema(t), "string", "object")
	}
	switch value := reflect.New(t).Interface().(type) {
	case interface{ ListValues() []string }:
		return &jsonschema.Schema{Enum: toEnum(value.ListValues()...)}
	case interface{ GetFields() (any, *policy.Source) }:
		located, _ := value.GetFields()
		return buildYAMLSchema(reflect.TypeOf(located))
	}
	switch t.Kind() {
	case reflect.Pointer:
		return buildYAMLSchema(t.Elem())
	case reflect.Struct:
		return buildObjectSchema(t)
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: buildYAMLSchema(t.Elem())}
	case reflect.Slice:
		items := buildYAMLSchema(t.Elem())
		if items.Type == "object" {
			return &jsonschema.Schema{Types: []string{"array", "null"}, Items: items}
		}
		return &jsonschema.Schema{Types: []string{"array", "string", "null"}, Items: items}
	case reflect.String:
		return &jsonschema.Schema{Type: "string"}
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number", Minimum: new(0.0)}
	default:
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0)}
	}
}

// buildObjectSchema returns the schema of the struct type t. A key of the form a.b becomes a nested object.
func buildObjectSchema(t reflect.Type) *jsonschema.Schema {
	object := newClosedObject()
	for _, field := range reflect.VisibleFields(t) {
		key := yamlconf.GetFieldKey(field)
		if key == "" {
			continue
		}
		schema := buildYAMLSchema(field.Type)
		if schema.Type == "object" && field.Type.Kind() == reflect.Struct {
			schema = withTypes(schema, "object", "null") // a section can be empty
		}
		section, name, isNested := strings.Cut(key, ".")
		if !isNested {
			addProperty(object, key, schema)
			continue
		}
		if object.Properties[section] == nil {
			addProperty(object, section, withTypes(newClosedObject(), "object", "null"))
		}
		addProperty(object.Properties[section], name, schema)
	}
	return object
}

// newClosedObject returns the schema of an object that rejects unknown keys.
func newClosedObject() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
}

func addProperty(object *jsonschema.Schema, name string, property *jsonschema.Schema) {
	object.Properties[name] = property
	object.PropertyOrder = append(object.PropertyOrder, name)
}

func withTypes(schema *jsonschema.Schema, types ...string) *jsonschema.Schema {
	schema.Type = ""
	schema.Types = types
	return schema
}
