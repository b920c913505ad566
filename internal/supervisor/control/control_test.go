package control

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/sandbox/api"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSendReturnsHandlerResultThroughLongPath(t *testing.T) {
	t.Parallel()
	runDir := filepath.Join(t.TempDir(), strings.Repeat("d", maxSocketPathLength))
	requireNoError(t, os.Mkdir(runDir, 0o700))
	server, err := Listen(runDir, func(request Request) (Reply, func(io.ReadWriteCloser), error) {
		if request.Method == Deny {
			return Reply{}, nil, api.NewInvalidArgumentError("no pending approval", "")
		}
		return Reply{Text: request.Text}, nil, nil
	})
	requireNoError(t, err)

	reply, conn, err := Send(t.Context(), runDir, Request{Method: Say, Text: "two\nlines"})
	requireNoError(t, err)
	requireNoError(t, conn.Close())
	if reply.Text != "two\nlines" {
		t.Errorf("reply.Text = %q, expected the request's text", reply.Text)
	}
	if _, _, err := Send(t.Context(), runDir, Request{Method: Deny}); api.ExitCode(err) != api.ExitInput {
		t.Errorf("Send returned %v, expected the handler's error", err)
	}
	requireNoError(t, server.Close())
	if _, _, err := Send(t.Context(), runDir, Request{Method: Stop}); !errors.Is(err, ErrNoSupervisor) {
		t.Errorf("Send after Close returned %v, expected ErrNoSupervisor", err)
	}
}

func TestSendUsesReleasedKeysAndPreservesBytesAfterReply(t *testing.T) {
	t.Parallel()
	runDir := t.TempDir()
	address, cleanup, err := getSocketAddress(runDir)
	requireNoError(t, err)
	defer cleanup()
	listener, err := net.ListenUnix("unix", address)
	requireNoError(t, err)
	defer listener.Close()
	const expectedRequest = `{"Verb":"attach","Text":""}`
	request := make([]byte, len(expectedRequest))
	serverDone := make(chan struct{})
	go func() {
		defer close(serverDone)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.ReadFull(conn, request)
		_, _ = io.WriteString(conn, `{"Refusal":null,"Text":"","Terminal":true}`+"\nfirst frame")
	}()

	reply, conn, err := Send(t.Context(), runDir, Request{Method: Attach})
	requireNoError(t, err)
	defer conn.Close()
	remainder, err := io.ReadAll(conn)
	requireNoError(t, err)
	<-serverDone
	if string(request) != expectedRequest || !reply.HasTerminal || string(remainder) != "first frame" {
		t.Errorf("request %s, reply %+v, remainder %q", request, reply, remainder)
	}
}

func TestFollowReplaysTheEndOfTheOutput(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, chunkCount := range []int{0, 1, 256, 257, 3000} {
		var scrollback Scrollback
		var output, replayed bytes.Buffer
		for i := range chunkCount {
			_, _ = io.MultiWriter(&scrollback, &output).Write(bytes.Repeat([]byte{byte(i)}, 1024))
		}
		scrollback.Follow(ctx, &replayed)
		if !bytes.Equal(replayed.Bytes(), output.Bytes()[max(0, output.Len()-replayBytes):]) {
			t.Errorf("the %d replayed bytes are not the end of the %d written", replayed.Len(), output.Len())
		}
	}
}
