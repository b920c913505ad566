package wire

import (
	"context"
	"io"
	"reflect"
	"sync"
	"syscall"
)

// Process is the host's handle for a command running in the sandbox.
type Process struct {
	control *channel
	stopped chan struct{}
	done    chan struct{} // closed after exit and err are set
	exit    ExitStatus
	err     error
}

// Start starts command. ctx applies only until Start returns. A Read on
// stdio.In may still be pending after the command has exited.
func (c *Client) Start(ctx context.Context, command Command, stdio Stdio) (*Process, error) {
	combinedOutput := reflect.ValueOf(&stdio.Out).Elem().Comparable() && stdio.Out == stdio.Err
	channels, err := c.callStreaming(ctx, kindStart, &startRequest{command, stdio.In != nil, combinedOutput})
	if err != nil {
		return nil, err
	}
	if stdio.In != nil {
		go func() {
			_ = copyToChannel(channels[stdinChannel], stdio.In) // a read error is treated as EOF
			_ = channels[stdinChannel].Close()
		}()
	}
	var outputCopiers sync.WaitGroup
	outputCopiers.Go(func() { copyOutput(stdio.Out, channels[stdoutChannel]) })
	if !combinedOutput && command.Terminal == nil {
		outputCopiers.Go(func() { copyOutput(stdio.Err, channels[stderrChannel]) })
	}
	p := &Process{control: channels[controlChannel], stopped: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		p.exit, p.err = p.receiveEvents()
		if p.err != nil {
			_ = p.control.Close()
		}
		for _, ch := range channels[stdinChannel:] {
			ch.closeWithError(io.EOF) // do not rely on the guest to close its end
		}
		outputCopiers.Wait()
		closeChannels(channels)
		close(p.done)
	}()
	return p, nil
}

// copyOutput copies src to dst until EOF or a write error, then closes src. dst may be nil.
func copyOutput(dst io.Writer, src *channel) {
	if dst == nil {
		dst = io.Discard
	}
	// The wrapper hides ReadFrom, with which an *os.File would try splice and allocate its own buffer.
	_, _ = io.CopyBuffer(struct{ io.Writer }{dst}, src, make([]byte, maxPayloadSize))
	_ = src.Close()
}

// receiveEvents forwards stop events and returns at the exit event, which the guest sends after the last output.
func (p *Process) receiveEvents() (ExitStatus, error) {
	for {
		var event processEvent
		if err := p.control.receiveMessage(&event); err != nil || !event.stopped {
			return event.ExitStatus, err
		}
		select {
		case p.stopped <- struct{}{}:
		default:
		}
	}
}

// Wait blocks until the command has exited and all of its output has been written.
func (p *Process) Wait() (ExitStatus, error) {
	<-p.done
	return p.exit, p.err
}

// Done is closed when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stopped returns a channel that receives when a command with a terminal is
// stopped, as by Ctrl-Z. The caller must send SIGCONT to continue it.
func (p *Process) Stopped() <-chan struct{} { return p.stopped }

// Signal sends signal to the command's process group. It fails after the command has exited.
func (p *Process) Signal(signal syscall.Signal) error {
	if signal == 0 {
		return syscall.EINVAL
	}
	return p.control.sendMessage(&processControl{signal: signal})
}

// Resize sets the window size of the command's terminal, if it has one.
func (p *Process) Resize(size TerminalSize) error {
	return p.control.sendMessage(&processControl{size: size})
}
