package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/cordon/cordon/internal/engine/engineutil"
)

var errNoGuest = errors.New("the pod has no guest")

// The exec scripts that connect to the guest, whose path is $0. The client sends nothing
// after the $1 bytes of the upload until the guest responds, so head cannot read too far.
const (
	uploadScript    = `head -c "$1" >"$0.new" && chmod 755 "$0.new" && mv "$0.new" "$0" && exec "$0" link`
	linkScript      = `[ -x "$0" ] || exit 99; exec "$0" link`
	noGuestExitCode = 99
)

// execStream is the stdin and stdout of a pod exec.
type execStream struct {
	*io.PipeReader
	stdin  *io.PipeWriter
	cancel context.CancelFunc
	stderr engineutil.FirstLineBuffer
}

func (s *execStream) Write(p []byte) (int, error) { return s.stdin.Write(p) }

func (s *execStream) Close() error {
	s.cancel()
	return errors.Join(s.stdin.Close(), s.PipeReader.Close())
}

// connectToGuest returns a stream to the guest in pod. If upload is not nil, it uploads that executable first.
func (c *cluster) connectToGuest(ctx context.Context, pod string, upload *engineutil.GuestBinary) (*execStream, error) {
	command := []string{"/bin/sh", "-c", linkScript, engineutil.GuestPath}
	if upload != nil {
		command = []string{"/bin/sh", "-c", uploadScript, engineutil.GuestPath, fmt.Sprint(upload.Size())}
	}
	s, err := c.startExec(pod, command)
	if err != nil {
		return nil, c.wrapError("exec in the pod", err)
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if upload != nil {
		file, err := os.Open(upload.Path)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("open guest executable: %w", err), s.Close())
		}
		defer file.Close()
		_, _ = io.Copy(s, file) // on failure, the Read below returns the cause
	}
	_, err = s.Read(make([]byte, 1)) // the guest writes one byte when it is ready
	if err == nil {
		return s, nil
	}
	_ = s.Close()
	exit, exited := errors.AsType[exec.ExitError](err)
	if exited && exit.ExitStatus() == noGuestExitCode {
		return nil, errNoGuest
	}
	if exited {
		err = fmt.Errorf("%w: %s", err, s.stderr.String())
	}
	return nil, cmp.Or(context.Cause(ctx), c.wrapError("exec in the pod", err))
}

func (c *cluster) startExec(pod string, command []string) (*execStream, error) {
	request := c.core.Post().Namespace(c.Namespace).Resource("pods").Name(pod).SubResource("exec").
		Param("container", containerName).Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, arg := range command {
		request.Param("command", arg)
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, request.URL())
	if err != nil {
		return nil, err
	}
	// Some proxies support only WebSockets.
	webSocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, request.URL().String())
	if err != nil {
		return nil, err
	}
	executor, err := remotecommand.NewFallbackExecutor(webSocket, spdy, httpstream.IsUpgradeFailure)
	if err != nil {
		return nil, err
	}
	streamCtx, cancel := context.WithCancel(context.Background())
	stdin, stdinWriter := io.Pipe()
	stdoutReader, stdout := io.Pipe()
	s := &execStream{PipeReader: stdoutReader, stdin: stdinWriter, cancel: cancel}
	go func() {
		options := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &s.stderr}
		err := executor.StreamWithContext(streamCtx, options)
		stdout.CloseWithError(err)
		stdin.CloseWithError(err)
	}()
	return s, nil
}
