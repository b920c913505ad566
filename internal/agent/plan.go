package agent

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agent/hook"
	"github.com/cordon/cordon/internal/agent/program"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/environ"
)

// blockedPrefix starts the line with which an agent reports that it cannot finish.
const blockedPrefix = "BLOCKED:"

// sandboxInstructions is added to the agent's instructions, and is the value of {{briefing}}.
const sandboxInstructions = "You are working in a Cordon sandbox, on a private copy of the project. " +
	"The user reviews your changes before they land.\n" +
	"Only the hosts that the user allowed can be reached, and credentials here are placeholders. " +
	"A denial is deliberate: do not work around it.\n" +
	"If you cannot finish without something that was denied or that only the user can give, " +
	`end your last message with a line that starts with "` + blockedPrefix + `" and says what you need.` + "\n"

// keyTailLength is the length of {{key_tail}}, the suffix by which Claude Code identifies an approved API key.
const keyTailLength = 20

// ConfigurePlan adds the agent's program, environment and system files to plan, whose environment must already contain
// the placeholders of the secrets.
func (a *Agent) ConfigurePlan(ctx context.Context, plan *engine.Plan, target program.Target) error {
	installation, err := a.program.Install(ctx, plan, target)
	if err != nil {
		return err
	}
	process := plan.Spec.Process
	a.installation = installation
	a.homeDir = plan.Home.Path
	a.values = a.buildTemplateValues(process.Env)
	a.env = a.buildEnvironment(process.Env)
	process.Env = a.env
	for _, file := range a.renderFiles() {
		if path.IsAbs(file.Path) {
			plan.Files = append(plan.Files, file)
		}
	}
	process.Args, _ = a.BuildCommand(Turn{Prompt: a.options.Request.Prompt})
	return nil
}

func (a *Agent) buildTemplateValues(env environ.List) templateValues {
	values := templateValues{
		"briefing":       sandboxInstructions,
		"work":           a.options.Root,
		"dir_slug":       slugify(a.options.Dir),
		"model":          a.options.Request.Model,
		"default_model":  a.definition.resolveModel(a.options),
		"hook_command":   hook.Command,
		hooksPlaceholder: a.hooks.RenderAgentSettings(),
	}
	if a.account == nil {
		return values
	}
	key := env.Get(a.account.Variable)
	values["key"] = key
	values["key_tail"] = key[max(0, len(key)-keyTailLength):]
	values["key_variable"] = a.account.Variable
	values["provider"] = a.account.Provider
	values["url"] = a.account.endpoint.String()
	if a.account.baseURLSource != "" {
		values["custom_url"] = values["url"]
	}
	return values
}

// buildEnvironment returns env with the definition's variables added. A non-empty variable in env takes precedence.
// Credentials other than the selected one are removed even if the user passed them, as the agent might prefer them.
func (a *Agent) buildEnvironment(env environ.List) environ.List {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		isCredential := slices.ContainsFunc(a.definition.Credentials, func(c Credential) bool { return c.Variable == name })
		return isCredential && name != a.account.Variable
	})
	setDefault := func(name, value string) {
		if value != "" && env.Get(name) == "" {
			env = env.With(name + "=" + value)
		}
	}
	for _, name := range a.definition.PassEnv {
		setDefault(name, os.Getenv(name))
	}
	templates := a.getEnvTemplates()
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		setDefault(name, templates[name].renderText(a.values))
	}
	return env
}

// getEnvTemplates returns the definition's variables, overridden by those of the selected credential.
func (a *Agent) getEnvTemplates() map[string]Template {
	templates := map[string]Template{}
	maps.Copy(templates, a.definition.Env)
	if a.account != nil {
		maps.Copy(templates, a.account.Env)
	}
	return templates
}

func (a *Agent) renderFiles() []engine.File {
	var files []engine.File
	for _, file := range a.definition.Files {
		if file.OnlyWithHooks && a.hooks.IsEmpty() {
			continue
		}
		data := file.Content.renderFile(a.values)
		if file.Encoding == spettroKeysEncoding {
			data = encryptSpettroKeys(data)
		}
		files = append(files, engine.File{Path: file.Path, Data: data})
	}
	return files
}

// slugify replaces every character but ASCII letters and digits with "-", as Claude Code does to derive the name of
// a project's directory from its path.
func slugify(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, text)
}
