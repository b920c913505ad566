package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/termutil"
	"github.com/cordon/cordon/internal/textutil"
)

const (
	// progressDelay is how long a step must last before its progress is printed.
	progressDelay = 400 * time.Millisecond
	// redrawInterval applies on a terminal, where each update replaces the line.
	redrawInterval = 100 * time.Millisecond
	// logInterval applies elsewhere, where each update adds a line.
	logInterval = 5 * time.Second
)

// progressLine is the state of the line on stderr that shows the progress of a slow step.
type progressLine struct {
	step       string
	nextUpdate time.Time
	isVisible  bool
}

// takeEraseSequence returns the escape sequence that erases the line, if it is visible, and marks it as erased.
func (p *progressLine) takeEraseSequence() string {
	if !p.isVisible {
		return ""
	}
	p.isVisible = false
	return "\r\x1b[K"
}

// printProgress implements sandbox.Options.Progress. A total of 0 is unknown. The step ends when done reaches total.
func (a *app) printProgress(step string, done, total int64) {
	a.stderrMutex.Lock()
	defer a.stderrMutex.Unlock()
	progress := &a.progress
	now := time.Now()
	if step != progress.step {
		progress.step = step
		progress.nextUpdate = now.Add(progressDelay)
	}
	if total > 0 && done >= total {
		_, _ = a.stderr.WriteString(progress.takeEraseSequence())
		return
	}
	if a.quiet || now.Before(progress.nextUpdate) {
		return
	}
	line := formatProgress(step, done, total)
	if !termutil.IsTerminal(a.stderr) {
		_, _ = a.stderr.WriteString(line + "\n")
		progress.nextUpdate = now.Add(logInterval)
		return
	}
	_, _ = a.stderr.WriteString(progress.takeEraseSequence() + line)
	progress.isVisible = true
	progress.nextUpdate = now.Add(redrawInterval)
}

func formatProgress(step string, done, total int64) string {
	const barWidth = 20
	line := "cordon: " + textutil.EscapeLine(step)
	if total <= 0 {
		return line
	}
	bar := strings.Repeat("=", int(done*barWidth/total))
	return fmt.Sprintf("%s [%-*s] %d%%", line, barWidth, bar, done*100/total)
}
