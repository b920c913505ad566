package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
)

// Client is the host's end of the stream. It is safe for concurrent use.
type Client struct {
	session        *session
	acceptsSockets bool // the stream is a unix socket, which can carry file descriptors
}

// Connect returns a client for stream, and starts dispatching the guest's requests to host. It makes no round trip.
func Connect(stream io.ReadWriteCloser, host Host) *Client {
	ctx, cancel := context.WithCancel(context.Background())
	handler := newInboundHandler(ctx, host)
	var source io.Reader = stream
	unixConn, isUnix := stream.(*net.UnixConn)
	if isUnix {
		handler.sockets.conn = unixConn
		source = &handler.sockets
	}
	client := &Client{session: newSession(stream, hostSide), acceptsSockets: isUnix}
	go func() {
		_ = client.session.readLoop(source, handler) // every later call returns this error
		handler.sockets.closePending()
		cancel()
	}()
	return client
}

// Close closes the stream, which makes the guest kill the workload and exit.
func (c *Client) Close() error { return c.session.close() }

// Configure must be called once, before Start. If it fails, no command can be started.
func (c *Client) Configure(ctx context.Context, setup Config) error {
	return c.callUnary(ctx, kindConfigure, &configureRequest{protocolVersion, setup, c.acceptsSockets})
}

// Pause sends SIGSTOP to every process of the workload.
func (c *Client) Pause(ctx context.Context) error { return c.callUnary(ctx, kindPause, emptyMessage{}) }

// Resume sends SIGCONT to the processes that Pause stopped.
func (c *Client) Resume(ctx context.Context) error {
	return c.callUnary(ctx, kindResume, emptyMessage{})
}

// Dial connects to port on the sandbox's loopback interface. The connection implements CloseWrite.
func (c *Client) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	channels, err := c.callStreaming(ctx, kindDial, &destination{port: port})
	if err != nil {
		return nil, err
	}
	return channels[0], nil
}

// ExtractArchive deletes the paths in remove, which are relative to dir, then extracts the
// tar stream archive into dir as the workload's user. archive may be nil.
func (c *Client) ExtractArchive(ctx context.Context, dir string, remove []string, archive io.Reader) error {
	channels, err := c.session.openRequest(kindExtract, &extractRequest{dir, remove})
	if err != nil {
		return err
	}
	ch := channels[0]
	defer ch.Close()
	defer context.AfterFunc(ctx, ch.abort)()
	if archive != nil {
		if err := copyToChannel(ch, archive); err != nil {
			ch.abort()
			return err
		}
	}
	_ = ch.CloseWrite()
	return ch.receiveStatus(ctx)
}

// copyToChannel copies src to dst and returns only read errors. A write error
// means that the peer stopped reading, and its status message has the cause.
func copyToChannel(dst *channel, src io.Reader) error {
	buffer := make([]byte, maxPayloadSize)
	for {
		n, readErr := src.Read(buffer)
		_, writeErr := dst.Write(buffer[:n])
		if writeErr != nil || errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// callUnary sends a request whose only response is a status.
func (c *Client) callUnary(ctx context.Context, kind requestKind, request message) error {
	channels, err := c.callStreaming(ctx, kind, request)
	closeChannels(channels)
	return err
}

// callStreaming sends request and waits for its status. On success the caller owns the returned channels.
func (c *Client) callStreaming(ctx context.Context, kind requestKind, request message) ([]*channel, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	channels, err := c.session.openRequest(kind, request)
	if err != nil {
		return nil, err
	}
	stopAbort := context.AfterFunc(ctx, channels[0].abort)
	err = channels[0].receiveStatus(ctx)
	if !stopAbort() {
		err = ctx.Err()
	}
	if err != nil {
		closeChannels(channels)
		return nil, err
	}
	return channels, nil
}

// receiveStatus reads a status and returns it as an error. The caller must abort c when ctx is done.
func (c *channel) receiveStatus(ctx context.Context) error {
	var response status
	if err := c.receiveMessage(&response); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return response.toError()
}
