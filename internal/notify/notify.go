// Package notify shows desktop notifications.
package notify

import (
	"context"
	"html"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/cordon/cordon/internal/textutil"
)

const sendTimeout = 3 * time.Second

// Send shows a desktop notification. It does nothing in CI, and ignores errors.
func Send(title, body string) {
	if os.Getenv("CI") != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	args := buildCommand(runtime.GOOS, textutil.EscapeLine(title), textutil.EscapeLine(textutil.Truncate(body, 200)))
	_ = exec.CommandContext(ctx, args[0], args[1:]...).Run() // most servers lack the program
}

// buildCommand returns the command line for the operating system goos. It passes title and
// body so that neither is interpreted as a script, an option or markup.
func buildCommand(goos, title, body string) []string {
	if goos == "darwin" {
		return []string{
			"osascript",
			"-e", "on run argv",
			"-e", "display notification (item 2 of argv) with title (item 1 of argv)",
			"-e", "end run",
			"--", title, body,
		}
	}
	return []string{"notify-send", "--app-name=Cordon", "--", title, html.EscapeString(body)}
}
