package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/sandbox/api"
)

// MaxArgumentBytes is the longest argument that execve accepts on Linux: MAX_ARG_STRLEN less the terminator.
const MaxArgumentBytes = 128<<10 - 1

// Turn is one execution of the agent.
type Turn struct {
	// Prompt is empty for an interactive turn.
	Prompt string
	// Session is the session to resume, or nil.
	Session *SessionState
}

// CanResume reports whether the definition has arguments that resume session.
func (a *Agent) CanResume(session *SessionState) bool { return len(a.renderResumeArgs(session)) > 0 }

func (a *Agent) renderResumeArgs(session *SessionState) []string {
	if session == nil {
		return nil
	}
	args := a.definition.ResumeArgs.renderArgs(templateValues{"session": session.ID})
	if len(args) == 0 {
		return a.definition.ResumeLatestArgs.renderArgs(nil)
	}
	return args
}

// BuildCommand returns the command line of turn. If the definition has no {{prompt}}, the prompt is returned as stdin,
// which has no length limit and cannot be mistaken for a flag.
func (a *Agent) BuildCommand(turn Turn) (args []string, stdin string) {
	args = slices.Clone(a.installation.Args)
	userArgs := a.userArgs.renderForSandbox(a.homeDir, a.env)
	if a.options.Request.Passthrough {
		return append(args, userArgs...), ""
	}
	templates := a.definition.InteractiveArgs
	if turn.Prompt != "" {
		templates = a.definition.UnattendedArgs
	}
	values := maps.Clone(a.values)
	values["prompt"] = turn.Prompt
	for _, template := range templates {
		switch {
		case template.hasPlaceholder("args"):
			args = append(args, userArgs...)
			userArgs = nil
		case template.hasPlaceholder("resume"):
			args = append(args, a.renderResumeArgs(turn.Session)...)
		default:
			args = append(args, template.renderArgs(values)...)
		}
	}
	if !anyHasPlaceholder(templates, "prompt") {
		stdin = turn.Prompt
	}
	return append(args, userArgs...), stdin
}

// validatePrompt rejects a prompt that the definition passes as an argument and execve cannot accept.
func (d *Definition) validatePrompt(prompt string) error {
	if !anyHasPlaceholder(d.UnattendedArgs, "prompt") {
		return nil
	}
	if strings.ContainsRune(prompt, 0) {
		return api.NewInvalidArgumentError(
			fmt.Sprintf("the prompt contains a NUL byte, which %s cannot receive in a command-line argument", d.Name),
			"Save the prompt as UTF-8 text.")
	}
	if len(prompt) > MaxArgumentBytes {
		return api.NewInvalidArgumentError(fmt.Sprintf(
			"the prompt is too long: it has %d bytes, and %s receives it as one command-line argument, "+
				"which Linux limits to 128 KiB", len(prompt), d.Name),
			"Save the task in a file in the workspace and name that file in the prompt. "+
				"If the agent reads stdin, remove {{prompt}} from `unattended` in its agent file.")
	}
	return nil
}
