package control

import (
	"context"
	"io"
	"syscall"
	"testing"
	"time"
)

func TestControlSocketSurvivesDescriptorExhaustion(t *testing.T) {
	t.Chdir(t.TempDir()) // keeps the socket's address short
	server, err := Listen(".", func(request Request) (Reply, func(io.ReadWriteCloser), error) {
		return Reply{Text: request.Text}, nil, nil
	})
	requireNoError(t, err)
	defer server.Close()

	client, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	requireNoError(t, err)
	var original syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &original))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: original.Max}))
	err = syscall.Connect(client, &syscall.SockaddrUnix{Name: socketName})
	time.Sleep(200 * time.Millisecond) // Accept fails with EMFILE meanwhile
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &original))
	requireNoError(t, err)
	requireNoError(t, syscall.Close(client))

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	reply, connection, err := Send(ctx, ".", Request{Method: Say, Text: "ping"})
	requireNoError(t, err)
	defer connection.Close()
	if reply.Text != "ping" {
		t.Errorf("reply is %q, expected \"ping\"", reply.Text)
	}
}
