package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
)

// ErrNoSupervisor is returned by Send if the connection fails, or ends before a valid reply.
var ErrNoSupervisor = errors.New("the run's process does not answer")

// Send sends request to the supervisor of runDir. After a nil error, the caller must close the returned connection.
func Send(ctx context.Context, runDir string, request Request) (Reply, io.ReadWriteCloser, error) {
	address, cleanup, err := getSocketAddress(runDir)
	if err != nil {
		return Reply{}, nil, ErrNoSupervisor
	}
	socket, err := net.DialUnix("unix", nil, address)
	cleanup()
	if err != nil {
		return Reply{}, nil, ErrNoSupervisor
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stopWatching()
	conn := &bufferedConn{Conn: socket, reader: bufio.NewReader(socket)}
	reply, err := conn.roundTrip(request)
	if err != nil {
		_ = conn.Close()
		return reply, nil, err
	}
	return reply, conn, nil
}

// bufferedConn preserves the bytes that arrive together with the reply.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

func (c *bufferedConn) roundTrip(request Request) (Reply, error) {
	// The request has no trailing newline, which the server's decoder could leave for the next reader.
	encoded, _ := json.Marshal(request)
	_, _ = c.Write(encoded) // after a failure, the read fails too
	line, err := c.reader.ReadBytes('\n')
	if err != nil {
		return Reply{}, ErrNoSupervisor
	}
	var reply Reply
	if err := json.Unmarshal(line, &reply); err != nil {
		return Reply{}, ErrNoSupervisor
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}
