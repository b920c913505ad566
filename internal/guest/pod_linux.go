package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

// Kubernetes logs the output of a pod's PID 1, so its stdio cannot be the stream. Instead the host
// execs `cordon-guest link`, which passes its stdin and stdout to PID 1 over the link socket.

const (
	linkDialTimeout    = 30 * time.Second
	linkDialRetryDelay = 5 * time.Millisecond
)

func linkSocketAddr() *net.UnixAddr { return &net.UnixAddr{Net: "unix", Name: "@cordon-link"} }

// servePod serves each stream that runLink passes, and returns after gracePeriod without an open
// stream. Only the first stream can run a workload; later ones collect the layers.
func servePod(gracePeriod time.Duration) error {
	g, err := newGuest()
	if err != nil {
		return err
	}
	g.inPod = true
	listener, err := net.ListenUnix("unix", linkSocketAddr())
	if err != nil {
		return fmt.Errorf("open link socket: %w", err)
	}
	opened := make(chan io.ReadWriteCloser)
	closed := make(chan struct{})
	go acceptLoop(listener.AcceptUnix, func(conn *net.UnixConn) {
		stream, err := receiveStream(conn)
		if err != nil {
			_ = conn.Close()
			return
		}
		opened <- stream
	})
	openCount := 0
	for {
		var idleTimeout <-chan time.Time
		if openCount == 0 {
			idleTimeout = time.After(gracePeriod)
		}
		select {
		case stream := <-opened:
			openCount++
			server := wire.NewServer(stream)
			if g.server == nil {
				g.server = server
			}
			go func() {
				_ = server.Serve(g)
				if g.configured.Load() {
					g.killWorkload()
				}
				closed <- struct{}{}
			}()
		case <-closed:
			openCount--
		case <-idleTimeout:
			return nil
		}
	}
}

// receiveStream receives the two descriptors that runLink sends on conn. The peer must be root.
func receiveStream(conn *net.UnixConn) (io.ReadWriteCloser, error) {
	err := withFD(conn, func(fd int) error {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && peer.Uid != 0 {
			return unix.EPERM
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("check peer credentials: %w", err)
	}
	oob := make([]byte, unix.CmsgSpace(8))
	_, oobSize, _, _, err := conn.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil {
		return nil, fmt.Errorf("receive descriptors: %w", err)
	}
	fds := wire.ParseFDs(oob[:oobSize])
	if len(fds) != 2 {
		return nil, fmt.Errorf("received %d descriptors, expected 2", len(fds))
	}
	return &linkStream{newPollableFile(fds[0]), newPollableFile(fds[1]), conn}, nil
}

// linkStream is the stdin and stdout of a `cordon-guest link` process.
type linkStream struct {
	stdin, stdout *os.File
	conn          *net.UnixConn // the process exits when this closes
}

func (s *linkStream) Read(p []byte) (int, error)  { return s.stdin.Read(p) }
func (s *linkStream) Write(p []byte) (int, error) { return s.stdout.Write(p) }
func (s *linkStream) Close() error {
	return errors.Join(s.stdin.Close(), s.stdout.Close(), s.conn.Close())
}

// runLink implements `cordon-guest link`. It writes one byte to stdout once PID 1 is
// listening, passes stdin and stdout to it, and returns when PID 1 closes the stream.
func runLink() error {
	deadline := time.Now().Add(linkDialTimeout)
	conn, err := net.DialUnix("unix", nil, linkSocketAddr())
	for err != nil && time.Now().Before(deadline) {
		time.Sleep(linkDialRetryDelay)
		conn, err = net.DialUnix("unix", nil, linkSocketAddr())
	}
	if err != nil {
		return fmt.Errorf("connect to the pod's guest: %w", err)
	}
	if _, err := os.Stdout.WriteString("\n"); err != nil {
		return fmt.Errorf("signal readiness: %w", err)
	}
	if _, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(unix.Stdin, unix.Stdout), nil); err != nil {
		return fmt.Errorf("send stdin and stdout: %w", err)
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// mergeImageEnv adds the variables of imageEnv that env does not set, and replaces defaultPath in
// PATH with the image's PATH. It may modify env. In a pod, only the guest knows the image's variables.
func mergeImageEnv(env, imageEnv []string) []string {
	for _, variable := range imageEnv {
		name, value, _ := strings.Cut(variable, "=")
		index := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		isExcluded := strings.HasPrefix(name, "KUBERNETES_") || name == "PWD" || wire.IsUnwritableImageVariable(variable)
		switch {
		case index >= 0 && name == "PATH":
			env[index] = strings.Replace(env[index], defaultPath, value, 1)
		case index < 0 && !isExcluded:
			env = append(env, variable)
		}
	}
	return env
}
