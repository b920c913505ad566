package supervisor

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/cordon/cordon/internal/textutil"
)

const (
	yesNoPattern = `(?i)[(\[]y(es)?/no?[)\]]`
	// builtinPromptPattern matches the prompts of the built-in agents, and of most command-line tools.
	builtinPromptPattern = yesNoPattern + `|Do you want to (proceed|make this edit|create)` +
		`|Would you like to (run|make|proceed)|Allow execution|Permission required`
	// promptWindowSize is how many bytes of the newest output are searched for a prompt.
	promptWindowSize = 2 << 10
	// maxQuestionLength bounds the text of a prompt in a record.
	maxQuestionLength = 200
)

// promptWatcher turns a terminal that is idle at a prompt into an approval.
type promptWatcher struct {
	supervisor *Supervisor
	// pattern is compiled on first use, since most runs have no terminal.
	pattern *regexp.Regexp
	// polledOffset is the end of the output at the last poll, and searchedOffset at the last search.
	polledOffset, searchedOffset int64
	pending                      *approval
}

// poll searches the output once it has been idle since the previous call. New output withdraws the approval.
func (w *promptWatcher) poll() {
	console, request := w.supervisor.config.Console, w.supervisor.config.Request
	if console.terminalProcess.Load() == nil || request.Agent == nil && console.HasCallerTerminal() {
		return
	}
	output, end := console.scrollback.ReadTail(promptWindowSize)
	if end != w.polledOffset {
		w.polledOffset = end
		if w.pending != nil {
			w.supervisor.removeApproval(w.pending)
			w.pending = nil
		}
		return
	}
	if end == w.searchedOffset {
		return
	}
	// Output before the previous idle period was no prompt, or has been answered.
	unsearched := output[max(0, int64(len(output))-(end-w.searchedOffset)):]
	w.searchedOffset = end
	if w.pattern == nil {
		w.pattern = compilePromptPattern(request.PromptPatterns)
	}
	line, found := findPrompt(w.pattern, string(unsearched))
	if !found {
		return
	}
	w.pending = &approval{
		question: textutil.EscapeLine(textutil.Truncate(strings.TrimSpace(line), maxQuestionLength)),
		resolve:  func(approved bool) { console.writeInput(getAnswerKeys(line, approved)) },
	}
	w.supervisor.addApproval(w.pending)
}

// compilePromptPattern joins the built-in pattern with extra, which has been validated.
func compilePromptPattern(extra []string) *regexp.Regexp {
	patterns := append([]string{builtinPromptPattern}, extra...)
	return regexp.MustCompile("(?m)(?:" + strings.Join(patterns, ")|(?:") + ")")
}

// findPrompt returns the line of output with the last match of pattern, without escape sequences.
func findPrompt(pattern *regexp.Regexp, output string) (line string, found bool) {
	output = ansi.Strip(output)
	matches := pattern.FindAllStringIndex(output, -1)
	if matches == nil {
		return "", false
	}
	lineStart := strings.LastIndexAny(output[:matches[len(matches)-1][0]], "\r\n") + 1
	line, _, _ = strings.Cut(output[lineStart:], "\r")
	return line, true
}

// getAnswerKeys returns a letter for a [y/n] prompt. Any other prompt is taken as a menu whose first item is yes.
func getAnswerKeys(prompt string, approved bool) []byte {
	isYesNo, _ := regexp.MatchString(yesNoPattern, prompt)
	switch {
	case isYesNo && approved:
		return []byte("y\r")
	case isYesNo:
		return []byte("n\r")
	case approved:
		return []byte("\r")
	default:
		return []byte{ansi.ESC}
	}
}
