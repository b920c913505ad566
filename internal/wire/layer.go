package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/cordon/cordon/internal/codec"
	"github.com/cordon/cordon/internal/layer"
)

// layerRequest is the request of kindWalk, which ignores path, and of kindReadFile.
type layerRequest struct {
	layerName, path string
}

func (r *layerRequest) codeFields(c *codec.Codec) {
	codec.String(c, &r.layerName)
	codec.String(c, &r.path)
}

// walkEntry is one entry of a kindWalk response. A zero Kind terminates the list, and a status follows it.
type walkEntry layer.Entry

func (e *walkEntry) codeFields(c *codec.Codec) {
	codec.Varint(c, &e.Kind)
	if e.Kind == 0 {
		return
	}
	codec.String(c, &e.Path)
	codec.Bool(c, &e.Executable)
	codec.Varint(c, &e.Size)
	codec.String(c, &e.Target)
	seconds, nanoseconds := e.ModTime.Unix(), e.ModTime.Nanosecond()
	codec.Varint(c, &seconds)
	codec.Varint(c, &nanoseconds)
	e.ModTime = time.Unix(seconds, int64(nanoseconds))
	// The field is last and optional, because the guest of an earlier release does not send it.
	if (c.Decoding && len(c.Data) > 0) || (!c.Decoding && e.Permissions != 0) {
		codec.Varint(c, &e.Permissions)
	}
	c.Malformed = c.Malformed || e.Kind > layer.Special || e.Size < 0
}

func handleLayerRequest(guest Guest, kind requestKind, ch *channel) error {
	var request layerRequest
	if err := ch.receiveMessage(&request); err != nil {
		return err
	}
	reader, err := guest.OpenLayer(request.layerName)
	if err != nil {
		return err
	}
	if kind == kindWalk {
		return sendEntries(reader, ch)
	}
	return sendFile(reader, request.path, ch)
}

// sendEntries returns the walk's error, which becomes the status after the list.
func sendEntries(reader layer.Reader, ch *channel) error {
	buffered := bufio.NewWriterSize(ch, maxPayloadSize)
	_ = writeMessage(buffered, newStatus(nil))
	err := reader.Walk(context.Background(), func(entry layer.Entry) error {
		return writeMessage(buffered, (*walkEntry)(&entry))
	})
	_ = writeMessage(buffered, &walkEntry{})
	_ = buffered.Flush()
	return err
}

func sendFile(reader layer.Reader, path string, ch *channel) error {
	file, err := reader.Open(context.Background(), path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = ch.sendMessage(newStatus(nil))
	if err == nil {
		err = copyToChannel(ch, file)
	}
	if err != nil {
		ch.abort()
	}
	return errStatusSent
}

// OpenLayer returns a reader for the guest's layer with the given name. It is valid only after the
// workload has been shut down. A truncated stream causes an error, never a shorter list or file.
func (c *Client) OpenLayer(name string) layer.Reader { return remoteLayer{c, name} }

type remoteLayer struct {
	client *Client
	name   string
}

func (l remoteLayer) Walk(ctx context.Context, visit func(layer.Entry) error) error {
	channels, err := l.client.callStreaming(ctx, kindWalk, &layerRequest{layerName: l.name})
	if err != nil {
		return err
	}
	ch := channels[0]
	defer ch.Close()
	defer context.AfterFunc(ctx, ch.abort)()
	visit = layer.HandleSkipDir(visit)
	for {
		var entry walkEntry
		err := ch.receiveMessage(&entry)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case entry.Kind == 0:
			return ch.receiveStatus(ctx)
		}
		err = visit(layer.Entry(entry))
		if errors.Is(err, fs.SkipAll) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (l remoteLayer) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	channels, err := l.client.callStreaming(ctx, kindReadFile, &layerRequest{l.name, path})
	if err != nil {
		return nil, err
	}
	return remoteFile{channels[0], context.AfterFunc(ctx, channels[0].abort)}, nil
}

type remoteFile struct {
	io.ReadCloser
	stopAbort func() bool
}

func (f remoteFile) Close() error {
	f.stopAbort()
	return f.ReadCloser.Close()
}
