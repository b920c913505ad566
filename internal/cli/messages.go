package cli

import (
	"bufio"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// printInfo writes a status message to stderr, unless --quiet is set.
func (a *app) printInfo(message string) {
	if !a.quiet {
		a.printError(message)
	}
}

// printError writes message to stderr even with --quiet. It prefixes each line, and escapes control characters.
func (a *app) printError(message string) {
	a.stderrMutex.Lock()
	defer a.stderrMutex.Unlock()
	lineEnding := "\n"
	if termutil.IsTerminal(a.stderr) {
		lineEnding = "\r\n" // the terminal may be in raw mode
	}
	var output strings.Builder
	output.WriteString(a.progress.takeEraseSequence())
	for line := range strings.Lines(message) {
		output.WriteString("cordon: " + textutil.EscapeLine(strings.TrimSuffix(line, "\n")) + lineEnding)
	}
	_, _ = a.stderr.WriteString(output.String())
}

// isInteractive reports whether the user can answer a confirmation prompt.
func (a *app) isInteractive() bool {
	return !a.isNonInteractive && termutil.Detect(a.stdin, a.stderr) != nil
}

// askConfirmation prints question, and reports whether the user answers yes.
func (a *app) askConfirmation(question string) bool {
	_, _ = fmt.Fprintf(a.stderr, "cordon: %s [y/N] ", textutil.EscapeBlock(question))
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// exitCode is an error that sets the exit code and prints nothing, because its cause has already been printed.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// reportError prints the cause of err and its fix, and returns the exit code for err, which may be nil.
func (a *app) reportError(err error) int {
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		explanation := api.Explain(err)
		a.printError(explanation.Cause + "\n" + explanation.Fix)
	}
	return api.ExitCode(err)
}

// newPanicError converts a recovered value. It must be called from the deferred function, to capture the stack.
func newPanicError(value any) error {
	stack := strings.ReplaceAll(string(debug.Stack()), "\t", "  ")
	return api.NewError(api.ReasonInternalError, fmt.Sprintf("internal error: %v\n%s", value, stack),
		"This is a bug in Cordon; please report it. The next cordon command recovers any uncollected changes.")
}
