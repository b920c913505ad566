package wire

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

// Limits on the host resources that one guest can hold.
const (
	// MaxGuestChannels is the maximum number of open channels initiated by the guest. Most are proxied connections.
	MaxGuestChannels = 512
	// MaxPassedSockets is the maximum number of open connections received as file descriptors.
	MaxPassedSockets = 4096
	// MaxCallSize is the maximum size in bytes of a request to Host.HandleCall.
	MaxCallSize        = 4 << 20
	maxConcurrentCalls = 4
	// maxPendingFDs is the maximum number of file descriptors received before their frames.
	maxPendingFDs = 4
)

// inboundHandler dispatches the guest's requests to a Host.
type inboundHandler struct {
	ctx                                  context.Context
	host                                 Host
	sockets                              socketReader
	channelLimit, socketLimit, callLimit *semaphore.Weighted
}

func newInboundHandler(ctx context.Context, host Host) *inboundHandler {
	return &inboundHandler{
		ctx:          ctx,
		host:         host,
		channelLimit: semaphore.NewWeighted(MaxGuestChannels),
		socketLimit:  semaphore.NewWeighted(MaxPassedSockets),
		callLimit:    semaphore.NewWeighted(maxConcurrentCalls),
	}
}

func (h *inboundHandler) acceptChannels(kind requestKind, channels []*channel) error {
	var handle func(*limitedChannel)
	switch kind {
	case kindConnection:
		handle = h.handleConnection
	case kindCommandDenied:
		handle = h.handleCommandDenied
	case kindCall:
		handle = h.handleCall
	default:
		return fmt.Errorf("%w: request kind %d is not allowed from the guest", errProtocol, kind)
	}
	if !h.channelLimit.TryAcquire(1) {
		channels[0].abort()
		return nil
	}
	go handle(&limitedChannel{channel: channels[0], release: sync.OnceFunc(func() { h.channelLimit.Release(1) })})
	return nil
}

// limitedChannel counts against channelLimit until the host closes it, even if the guest has closed its end.
type limitedChannel struct {
	*channel
	release func()
}

func (c *limitedChannel) Close() error {
	defer c.release()
	return c.channel.Close()
}

func (h *inboundHandler) handleConnection(ch *limitedChannel) {
	var target destination
	if err := ch.receiveMessage(&target); err != nil || h.host.HandleConnection == nil {
		_ = ch.Close()
		return
	}
	h.host.HandleConnection(ch, target.host, target.port)
}

func (h *inboundHandler) handleCommandDenied(ch *limitedChannel) {
	defer ch.Close()
	var args argumentList
	if err := ch.receiveMessage(&args); err != nil || h.host.OnCommandDenied == nil {
		return
	}
	h.host.OnCommandDenied(args)
}

func (h *inboundHandler) handleCall(ch *limitedChannel) {
	defer ch.Close()
	if err := ch.receiveMessage(emptyMessage{}); err != nil || h.host.HandleCall == nil {
		return
	}
	if err := h.callLimit.Acquire(h.ctx, 1); err != nil {
		return
	}
	defer h.callLimit.Release(1)
	request, err := io.ReadAll(io.LimitReader(ch, MaxCallSize+1))
	if err != nil || len(request) > MaxCallSize {
		return
	}
	_, _ = ch.Write(h.host.HandleCall(h.ctx, request))
}

func (h *inboundHandler) acceptSocket(payload []byte) error {
	var target destination
	if err := decode(payload, &target); err != nil {
		return err
	}
	file := h.sockets.popFile()
	if file == nil {
		return nil // the kernel dropped the descriptor because this process is at RLIMIT_NOFILE
	}
	if h.host.HandleConnection == nil || !h.socketLimit.TryAcquire(1) {
		_ = file.Close()
		return nil
	}
	go func() {
		defer h.socketLimit.Release(1)
		conn, err := net.FileConn(file)
		_ = file.Close()
		if err != nil {
			return
		}
		if _, isTCP := conn.(*net.TCPConn); !isTCP {
			_ = conn.Close()
			return
		}
		h.host.HandleConnection(conn, target.host, target.port)
	}()
	return nil
}

// socketReader reads a unix socket and queues the file descriptors received on it.
type socketReader struct {
	conn       *net.UnixConn
	oob        [64]byte
	pendingFDs []int
}

func (r *socketReader) Read(p []byte) (int, error) {
	n, oobSize, _, _, err := r.conn.ReadMsgUnix(p, r.oob[:])
	if err != nil {
		return 0, err
	}
	r.pendingFDs = append(r.pendingFDs, ParseFDs(r.oob[:oobSize])...)
	if len(r.pendingFDs) > maxPendingFDs {
		return 0, fmt.Errorf("%w: %d file descriptors without a socket frame", errProtocol, len(r.pendingFDs))
	}
	return n, nil
}

// popFile returns the oldest queued descriptor, or nil if there is none.
func (r *socketReader) popFile() *os.File {
	if len(r.pendingFDs) == 0 {
		return nil
	}
	fd := r.pendingFDs[0]
	r.pendingFDs = r.pendingFDs[1:]
	return os.NewFile(uintptr(fd), "connection")
}

func (r *socketReader) closePending() {
	for _, fd := range r.pendingFDs {
		_ = unix.Close(fd)
	}
}

// ParseFDs returns the file descriptors in the SCM_RIGHTS messages of the ancillary data oob.
func ParseFDs(oob []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(oob)
	for _, m := range messages {
		rights, _ := unix.ParseUnixRights(&m)
		fds = append(fds, rights...)
	}
	return fds
}
