package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/notify"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/sandbox"
	"github.com/cordon/cordon/sandbox/api"
)

// notificationThreshold is the duration above which the end of a foreground command sends a desktop notification.
const notificationThreshold = 30 * time.Second

// notifyDesktop sends a desktop notification, unless the `notifications` setting is off.
func notifyDesktop(client *sandbox.Client, subject, body string) {
	settings, _, err := config.LoadTrusted(client)
	if err == nil && settings.Notifications {
		notify.Send("Cordon: "+subject+" in "+filepath.Base(client.Root()), body)
	}
}

func notifyRunEnded(client *sandbox.Client, result *api.Result) {
	lines := report.RenderSummary(result, "")
	notifyDesktop(client, fmt.Sprintf("run %d has ended", result.ID), strings.Join(lines[:min(len(lines), 2)], "; "))
}

// newInputRequiredHandler returns an api.Request.OnInputRequired that sends a desktop notification.
// With printToStderr, it also prints the question.
func (a *app) newInputRequiredHandler(client *sandbox.Client, printToStderr bool) func(int, string) {
	return func(runID int, question string) {
		if printToStderr {
			a.printError(fmt.Sprintf(
				"run %d needs input: %s\nAnswer with `cordon approve %[1]d` or `cordon deny %[1]d`.", runID, question))
		}
		go notifyDesktop(client, fmt.Sprintf("run %d needs input", runID), question)
	}
}
