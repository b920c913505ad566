package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/cordon/cordon/sandbox/api"
)

// handleSignals returns a context that the first termination signal cancels, and a channel that the second closes.
// The handler stays installed until the process exits.
func (a *app) handleSignals(parent context.Context) (context.Context, <-chan struct{}) {
	ctx, cancel := context.WithCancelCause(parent)
	forceKill := make(chan struct{})
	signals := make(chan os.Signal, 2)
	for _, candidate := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(candidate) { // nohup ignores SIGHUP
			signal.Notify(signals, candidate)
		}
	}
	// A closed stdout is reported to the workload, and must not kill Cordon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		first := (<-signals).(syscall.Signal)
		cancel(api.NewInterruptedError(first))
		if first == syscall.SIGINT {
			a.printInfo("stopping; press Ctrl-C again to stop immediately. Changes are kept in both cases.")
		}
		<-signals
		close(forceKill)
	}()
	return ctx, forceKill
}
