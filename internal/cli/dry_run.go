package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/batch"
	"github.com/cordon/cordon/internal/quantity"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// printRunPreview prints what a run of request would do: a table, or with --json the engine's plan.
func (a *app) printRunPreview(ctx context.Context, client *sandbox.Client, request api.Request) error {
	preview, err := client.Preview(ctx, request)
	if err != nil {
		return err
	}
	if a.json {
		return report.WriteJSON(a.stdout, preview.Plan)
	}
	var table previewTable
	table.addRows("command", textutil.FormatCommand(preview.Command))
	table.addRows("name", request.Name)
	table.addSandboxRows(preview)
	return a.printPreviewTable(table)
}

// printBatchPreview prints the tasks of file, and the sandbox that base describes for each.
func (a *app) printBatchPreview(ctx context.Context, client *sandbox.Client, file *batch.File, base api.Request) error {
	placeholder := base
	placeholder.Agent = nil
	placeholder.Command = []string{"true"}
	preview, err := client.Preview(ctx, placeholder)
	if err != nil {
		return err
	}
	if a.json {
		return report.WriteJSON(a.stdout, file.PreviewTasks())
	}
	var table previewTable
	for _, task := range file.PreviewTasks() {
		workload := cmp.Or(task.Prompt, textutil.FormatCommand(task.Command))
		description := task.Task + ": " + textutil.Truncate(workload, 100)
		if len(task.Needs) > 0 {
			description += " (after " + strings.Join(task.Needs, ", ") + ")"
		}
		table.addRows("task", description)
	}
	if file.HasPrompt() {
		preview.Request.Agent = base.Agent
	}
	table.addSandboxRows(preview)
	return a.printPreviewTable(table)
}

func (a *app) printPreviewTable(table previewTable) error {
	err := report.WriteTable(a.stdout, table)
	a.printInfo("this was a dry run: nothing was started, pulled or stored")
	return err
}

// previewTable holds rows of a label and a value.
type previewTable [][]string

// addRows appends a row for each value that is not empty.
func (t *previewTable) addRows(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			*t = append(*t, []string{label, textutil.EscapeLine(value)})
		}
	}
}

func (t *previewTable) addRowIf(condition bool, label, value string) {
	if condition {
		t.addRows(label, value)
	}
}

func (t *previewTable) addSandboxRows(preview *sandbox.Preview) {
	request := preview.Request
	if request.Agent != nil {
		t.addRows("agent", request.Agent.Name)
		t.addRows("model", request.Agent.Model)
		t.addRows("billing", preview.Billing)
		t.addRowIf(request.Agent.MaxTokens > 0, "max tokens", strconv.FormatInt(request.Agent.MaxTokens, 10))
		for _, hook := range request.Hooks {
			t.addRows("hook", hook.Event+": "+hook.Command)
		}
	}
	t.addRows("directory", preview.Plan.Spec.Process.Cwd)
	t.addRows("from", request.From...)
	t.addRows("engine", preview.Engine)
	t.addRows("runtime", request.EngineConfig.Runtime)
	t.addRows("image", preview.Plan.Image.Ref)
	t.addRows("toolchain", request.Toolchains...)
	t.addRows("mount", request.Mounts...)
	if request.Setup != nil {
		t.addRows("setup", request.Setup.Command)
		t.addRows("setup.allow", request.Setup.Allow...)
		t.addRows("setup.secrets", request.Setup.Secrets...)
	}
	t.addRows("verify", request.Verify...)
	t.addRowIf(request.Timeout > 0, "timeout", quantity.FormatDuration(request.Timeout))
	t.addRowIf(request.MaxRetries > 0, "max retries", strconv.Itoa(request.MaxRetries))
	t.addRowIf(request.RequireChanges, "require changes", "yes")
	t.addRowIf(request.Apply, "apply", "merge on success")
	t.addRows("result directory", cmp.Or(request.ResultDir, report.DefaultDir))
	for _, port := range request.Publish {
		t.addRows("publish", fmt.Sprintf("%d:%d", port.Host, port.ContainerPort))
	}
	t.addRowIf(!slices.ContainsFunc(preview.Rules, grantsNetworkAccess), "network.allow", "nothing")
	for _, rule := range preview.Rules {
		t.addRows(rule.Key, rule.Value+" ("+cmp.Or(rule.Source.String(), "default")+")")
	}
	t.addRows("note", preview.Notes...)
}

func grantsNetworkAccess(rule policy.Statement) bool {
	return rule.Key == "network.allow" || rule.Key == "secrets"
}
