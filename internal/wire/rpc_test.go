package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/cordon/cordon/internal/layer"
)

// fakeGuest serves dir as its layers, and runs an echoProcess for every command.
type fakeGuest struct {
	Guest
	dir       string
	setups    chan Config
	extracted chan error
}

func (g fakeGuest) Configure(setup Config) error {
	g.setups <- setup
	return nil
}

func (g fakeGuest) ExtractArchive(_ string, _ []string, archive io.Reader) error {
	_, err := io.Copy(io.Discard, archive)
	g.extracted <- err
	return err
}

func (g fakeGuest) Start(command Command, stdio Stdio) (ProcessHandle, error) {
	if len(command.Args) == 0 {
		return nil, ErrNotFound
	}
	return echoProcess{stdio, make(chan syscall.Signal, 2)}, nil
}

func (fakeGuest) Shutdown() ShutdownReport                 { return ShutdownReport{HasLayer: true} }
func (g fakeGuest) OpenLayer(string) (layer.Reader, error) { return layer.OpenUpper(g.dir) }

// echoProcess copies stdin to stdout, writes to stderr, stops, and exits with the next signal.
type echoProcess struct {
	stdio   Stdio
	signals chan syscall.Signal
}

func (p echoProcess) Signal(signal syscall.Signal) { p.signals <- signal }
func (echoProcess) Resize(TerminalSize)            {}

func (p echoProcess) Wait(onStop func()) ExitStatus {
	_, _ = io.Copy(p.stdio.Out, p.stdio.In)
	_, _ = io.WriteString(p.stdio.Err, "stderr")
	onStop()
	return ExitStatus{Signal: <-p.signals}
}

// newSocketPair returns two connected unix stream sockets.
func newSocketPair(t *testing.T) (conns [2]*net.UnixConn) {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	requireNoError(t, err)
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		conn, err := net.FileConn(file)
		requireNoError(t, errors.Join(err, file.Close()))
		t.Cleanup(func() { _ = conn.Close() })
		conns[i] = conn.(*net.UnixConn)
	}
	return conns
}

func startServer(t *testing.T, host Host) (*Client, *Server, fakeGuest) {
	t.Helper()
	conns := newSocketPair(t)
	guest := fakeGuest{dir: t.TempDir(), setups: make(chan Config, 1), extracted: make(chan error, 1)}
	server := NewServer(conns[1])
	go func() { _ = server.Serve(guest) }()
	return Connect(conns[0], host), server, guest
}

func TestConfigureChecksProtocolVersion(t *testing.T) {
	client, _, guest := startServer(t, Host{})
	err := client.callUnary(t.Context(), kindConfigure, &configureRequest{version: protocolVersion + 1})
	if err == nil || len(guest.setups) > 0 {
		t.Fatalf("got %v, expected a version mismatch", err)
	}
	expected := Config{UID: 1000, WorkDir: "/work"}
	requireNoError(t, client.Configure(t.Context(), expected))
	if actual := <-guest.setups; !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestStartRelaysStdioAndEvents(t *testing.T) {
	input := strings.Repeat("x", 2*windowSize)
	for name, combined := range map[string]bool{"separate output": false, "combined output": true} {
		t.Run(name, func(t *testing.T) {
			client, _, _ := startServer(t, Host{})
			var stdout, stderr bytes.Buffer
			stdio := Stdio{In: strings.NewReader(input), Out: &stdout, Err: &stderr}
			expectedStdout, expectedStderr := input, "stderr"
			if combined {
				stdio.Err = &stdout
				expectedStdout, expectedStderr = input+"stderr", ""
			}
			process, err := client.Start(t.Context(), Command{Args: []string{"echo"}}, stdio)
			requireNoError(t, err)
			<-process.Stopped()
			requireNoError(t, process.Signal(syscall.SIGTERM))
			exit, err := process.Wait()
			requireNoError(t, err)
			if exit.Signal != syscall.SIGTERM {
				t.Errorf("got exit status %+v, expected SIGTERM", exit)
			}
			if stdout.String() != expectedStdout || stderr.String() != expectedStderr {
				t.Errorf("got %d bytes of stdout and stderr %q", stdout.Len(), &stderr)
			}
		})
	}
}

func TestStartReturnsSentinelError(t *testing.T) {
	client, _, _ := startServer(t, Host{})
	if _, err := client.Start(t.Context(), Command{}, Stdio{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, expected %v", err, ErrNotFound)
	}
}

func TestArchiveReadErrorReachesBothSides(t *testing.T) {
	for _, test := range []struct {
		archive           io.Reader
		hostErr, guestErr error
	}{
		{strings.NewReader("archive"), nil, nil},
		{iotest.ErrReader(syscall.EIO), syscall.EIO, syscall.ECONNRESET},
	} {
		client, _, guest := startServer(t, Host{})
		hostErr := client.ExtractArchive(t.Context(), "/work", nil, test.archive)
		guestErr := <-guest.extracted
		if !errors.Is(hostErr, test.hostErr) || !errors.Is(guestErr, test.guestErr) {
			t.Errorf("got %v and %v, expected %v and %v", hostErr, guestErr, test.hostErr, test.guestErr)
		}
	}
}

func TestRemoteLayer(t *testing.T) {
	client, _, guest := startServer(t, Host{})
	requireNoError(t, os.MkdirAll(guest.dir+"/a/b", 0o700))
	requireNoError(t, os.WriteFile(guest.dir+"/ab", []byte("content"), 0o600))
	if report, err := client.Shutdown(t.Context()); err != nil || !report.HasLayer {
		t.Fatalf("shutdown: got %+v, %v", report, err)
	}
	reader := client.OpenLayer(WorkLayer)
	for result, expected := range map[error][]string{
		nil: {"a", "a/b", "ab"}, fs.SkipDir: {"a", "ab"}, fs.SkipAll: {"a"},
	} {
		var paths []string
		err := reader.Walk(t.Context(), func(e layer.Entry) error {
			paths = append(paths, e.Path)
			return result
		})
		if err != nil || !slices.Equal(paths, expected) {
			t.Errorf("visit returns %v: got %q, %v, expected %q", result, paths, err, expected)
		}
	}
	file, err := reader.Open(t.Context(), "ab")
	requireNoError(t, err)
	defer file.Close()
	requireNoError(t, iotest.TestReader(file, []byte("content")))
	if _, err := reader.Open(t.Context(), "missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("open a missing file: got %v", err)
	}
}

func TestCommandDeniedTruncatesLongArguments(t *testing.T) {
	reports := make(chan []string, 1)
	_, server, _ := startServer(t, Host{OnCommandDenied: func(args []string) { reports <- args }})
	server.ReportCommandDenied([]string{"rm", strings.Repeat("x", maxGuestMessageSize), "dropped"})
	if len(reports) == 0 {
		t.Fatal("CommandDenied returned before the host's handler ran")
	}
	if args := <-reports; len(args) != 2 || args[0] != "rm" {
		t.Errorf("got %d arguments, expected rm and one truncated argument", len(args))
	}
}

func TestCallLimitsRequestSize(t *testing.T) {
	_, server, _ := startServer(t, Host{HandleCall: func(context.Context, []byte) []byte { return []byte("reply") }})
	for size, expected := range map[int]string{MaxCallSize: "reply", MaxCallSize + 1: ""} {
		conns := newSocketPair(t)
		go server.ForwardCall(conns[1])
		_, _ = conns[0].Write(make([]byte, size))
		_ = conns[0].CloseWrite()
		if reply, _ := io.ReadAll(conns[0]); string(reply) != expected {
			t.Errorf("%d bytes: got %q, expected %q", size, reply, expected)
		}
	}
}

func TestHostLimitsGuestChannels(t *testing.T) {
	accepted := make(chan net.Conn, MaxGuestChannels+1)
	_, server, _ := startServer(t, Host{HandleConnection: func(conn net.Conn, _ string, _ uint16) { accepted <- conn }})
	open := func() ([]*channel, error) { return server.session.openRequest(kindConnection, &destination{}) }
	var lastConn net.Conn
	for range MaxGuestChannels {
		channels, err := open()
		requireNoError(t, err)
		lastConn = <-accepted
		closeChannels(channels) // closing the guest's end must not release the channel
	}
	// The host's abort fails either the request's first message or the read.
	channels, err := open()
	if err == nil {
		_, err = channels[0].Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("channel above the limit: got %v, expected an abort", err)
	}
	requireNoError(t, lastConn.Close())
	_, err = open()
	requireNoError(t, err)
	<-accepted
}

func TestHostRejectsHostOnlyRequests(t *testing.T) {
	handler := newInboundHandler(t.Context(), Host{})
	for kind := kindConfigure; kind < kindConnection; kind++ {
		if err := handler.acceptChannels(kind, nil); !errors.Is(err, errProtocol) {
			t.Errorf("request kind %d: got %v, expected a protocol violation", kind, err)
		}
	}
}
