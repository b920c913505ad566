package main

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/internal/batch"
	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/sandbox/api"
)

const timeoutDescription = "Seconds, or a duration such as 5m. 0 means no timeout."

func buildConfigSchema() (*jsonschema.Schema, error) {
	schema := withTypes(buildYAMLSchema(reflect.TypeFor[config.Settings]()), "object", "null")
	properties := annotations{
		"":                 {Title: "Cordon's config.yml"},
		"timeout":          {Description: timeoutDescription},
		"max_retries":      {Description: "How often a failed run is retried.", Maximum: new(float64(api.MaxRetries))},
		"engine":           {Description: "The engine that starts the sandbox."},
		"image":            {Description: "The sandbox's root file system."},
		"runtime":          {Description: "The OCI runtime of the Docker engine."},
		"toolchains":       {Description: "Host directories with additional tools."},
		"setup":            {Description: "The command that installs dependencies.", Required: []string{"command"}},
		"verify":           {Description: "Commands that must pass on a run's changes."},
		"result_dir":       {Description: "The directory for result files."},
		"agent":            {Description: "The default agent."},
		"model":            {Description: "The model of the default agent."},
		"use_subscription": {Description: "Whether an agent may use its login instead of an API key."},
		"hooks":            {Description: "Commands that run on the host at an agent's events."},
		"hooks.[]":         {Required: []string{"event"}},
		"notifications":    {Description: "Whether to show desktop notifications."},
		"ask_timeout":      {Description: "How long an approval request waits for an answer."},
		"prompt_patterns":  {Description: "Regular expressions for output that asks for input."},
		"kube":             {Description: "The settings of the Kubernetes engine."},
	}
	for _, key := range config.ListKeys() {
		if config.RequiresUnit(key) {
			properties[key] = jsonschema.Schema{
				Description: "A duration with a unit, such as 30d or 12h.",
				AnyOf:       []*jsonschema.Schema{{Type: "string", Pattern: "^0$|[A-Za-z]$"}, {Const: new(any(0))}},
			}
		}
	}
	return schema, properties.applyTo(schema)
}

func buildPolicySchema() (*jsonschema.Schema, error) {
	schema := withTypes(buildYAMLSchema(reflect.TypeFor[policyload.PolicyFile]()), "object", "null")
	return schema, annotations{
		"":                 {Title: "Cordon's policy.yml"},
		"network.allow":    {Description: "HOST[:PORT], *.HOST, a CIDR or preset:NAME."},
		"network.allow.[]": {Required: []string{"host"}},
		"network.deny":     {Description: "A deny rule takes precedence over every allow rule."},
		"network.deny.[]":  {Required: []string{"host"}},
		"network.unlisted": {Description: "The verdict for a host that no rule matches.", Enum: toEnum("deny", "ask")},
		"secrets":          {Description: "Values that only their hosts receive, by variable name."},
		"secrets.*":        {Required: []string{"hosts"}},
		"secrets.*.from":   {Description: "env:NAME, file:PATH or cmd:COMMAND.", Pattern: "^(env|file|cmd):"},
		"files.hide":       {Description: "Paths that are absent in the sandbox, and from its git history."},
		"files.readonly":   {Description: "Paths whose changes are never collected."},
		"files.include":    {Description: "Git-ignored paths to copy into the sandbox."},
		"files.export":     {Description: "Git-ignored paths to collect from the sandbox."},
		"git.history":      {Description: "none replaces the history with one commit.", Enum: toEnum("full", "none")},
		"commands.deny":    {Description: `Command patterns, such as "git push *".`},
		"env.pass":         {Description: "The names of host variables to pass to the sandbox."},
		"limits.memory":    {Description: "A size such as 2G."},
		"limits.disk":      {Description: "A size such as 20G."},
	}.applyTo(schema)
}

func buildTasksSchema() (*jsonschema.Schema, error) {
	schema := newClosedObject()
	addProperty(schema, "tasks", buildYAMLSchema(reflect.TypeFor[[]batch.Task]()))
	return schema, annotations{
		"":                     {Title: "A file for cordon batch", Required: []string{"tasks"}},
		"tasks":                {Type: "array", MinItems: new(1), MaxItems: new(batch.MaxTasks)},
		"tasks.[]":             {Required: []string{"name"}},
		"tasks.[].command":     {Description: "A shell command line, or a list of arguments."},
		"tasks.[].needs":       {Description: "The names of the tasks that must succeed first."},
		"tasks.[].timeout":     {Description: timeoutDescription},
		"tasks.[].max_retries": {Maximum: new(float64(api.MaxRetries))},
	}.applyTo(schema)
}
