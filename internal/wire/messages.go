package wire

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/codec"
	"github.com/cordon/cordon/internal/textutil"
)

// protocolVersion must be incremented whenever an encoding changes. The guest can
// be a separate executable, and so from a different release than the host.
const protocolVersion = 2

// requestKind identifies the RPC for which a channel is opened. The values are part of the protocol.
type requestKind uint8

const (
	// Requests from the host.
	kindConfigure requestKind = iota + 1
	kindExtract
	kindStart
	kindPause
	kindResume
	kindDial
	kindInit
	kindShutdown
	kindWalk
	kindReadFile
	// Requests from the guest.
	kindConnection
	kindCommandDenied
	kindCall
)

// Indexes of the channels of a kindStart request, which have consecutive IDs.
const (
	controlChannel = iota
	stdinChannel
	stdoutChannel
	stderrChannel
	startChannelCount
)

// channelCount returns the number of channels that a request of kind k opens.
func (k requestKind) channelCount() int {
	if k == kindStart {
		return startChannelCount
	}
	return 1
}

type emptyMessage struct{}

func (emptyMessage) codeFields(*codec.Codec) {}

type configureRequest struct {
	version int
	Config
	acceptsSockets bool
}

func (r *configureRequest) codeFields(c *codec.Codec) {
	codec.Varint(c, &r.version)
	if c.Decoding && r.version != protocolVersion {
		c.Data = nil // the remaining fields have an unknown layout
		return
	}
	codec.Varint(c, &r.UID)
	codec.Varint(c, &r.GID)
	codec.String(c, &r.WorkDir)
	codec.Slice(c, &r.HostPorts, codec.Varint)
	codec.Slice(c, &r.AllowedPorts, codec.Varint)
	codec.Slice(c, &r.DenyCommands, func(c *codec.Codec, rule *DeniedCommand) {
		codec.String(c, &rule.Pattern)
		codec.String(c, &rule.Message)
	})
	codec.Bool(c, &r.acceptsSockets)
}

type extractRequest struct {
	dir    string
	remove []string
}

func (r *extractRequest) codeFields(c *codec.Codec) {
	codec.String(c, &r.dir)
	codec.Slice(c, &r.remove, codec.String)
}

type startRequest struct {
	Command
	hasStdin, combinedOutput bool
}

func (r *startRequest) codeFields(c *codec.Codec) {
	codec.Slice(c, &r.Args, codec.String)
	codec.Slice(c, &r.Env, codec.String)
	codec.String(c, &r.Dir)
	codec.Bool(c, &r.Main)
	codec.Bool(c, &r.hasStdin)
	codec.Bool(c, &r.combinedOutput)
	hasTerminal := r.Terminal != nil
	codec.Bool(c, &hasTerminal)
	if !hasTerminal {
		return
	}
	if c.Decoding {
		r.Terminal = &TerminalSize{}
	}
	r.Terminal.codeFields(c)
}

func (s *TerminalSize) codeFields(c *codec.Codec) {
	codec.Varint(c, &s.Rows)
	codec.Varint(c, &s.Cols)
}

// processControl asks the guest to send signal to a process or, if signal is 0, to resize its terminal to size.
type processControl struct {
	signal syscall.Signal
	size   TerminalSize
}

func (p *processControl) codeFields(c *codec.Codec) {
	codeSignal(c, &p.signal)
	p.size.codeFields(c)
}

// processEvent reports that a process has stopped or, if stopped is false, exited.
type processEvent struct {
	stopped bool
	ExitStatus
}

func (e *processEvent) codeFields(c *codec.Codec) {
	codec.Bool(c, &e.stopped)
	codec.Varint(c, &e.Code)
	codeSignal(c, &e.Signal)
}

// codeSignal codes both number and name. A known name takes precedence, because macOS numbers signals differently.
func codeSignal(c *codec.Codec, field *syscall.Signal) {
	name := unix.SignalName(*field)
	codec.Varint(c, field)
	codec.String(c, &name)
	if c.Decoding && name != "" {
		*field = cmp.Or(unix.SignalNum(name), *field)
	}
}

type destination struct {
	host string
	port uint16
}

// maxHostnameLength is the maximum length of a DNS name.
const maxHostnameLength = 255

func (d *destination) codeFields(c *codec.Codec) {
	codec.String(c, &d.host)
	codec.Varint(c, &d.port)
	c.Malformed = c.Malformed || len(d.host) > maxHostnameLength
}

type argumentList []string

func (a *argumentList) codeFields(c *codec.Codec) { codec.Slice(c, (*[]string)(a), codec.String) }

// status is the result of a request. An empty errorText means success.
type status struct {
	errorText string
	code      int // 1 plus an index into sentinelErrors, or 0 for any other error
}

// sentinelErrors returns the errors that errors.Is still matches on the other
// side of the stream. Their order is part of the protocol.
func sentinelErrors() []error {
	return []error{ErrNotFound, ErrNotExecutable, fs.ErrNotExist, syscall.ECONNREFUSED, syscall.E2BIG}
}

const maxErrorTextLength = 2000

func newStatus(err error) *status {
	if err == nil {
		return &status{}
	}
	index := slices.IndexFunc(sentinelErrors(), func(sentinel error) bool { return errors.Is(err, sentinel) })
	errorText := cmp.Or(textutil.Truncate(err.Error(), maxErrorTextLength), "unknown error")
	return &status{errorText: errorText, code: index + 1}
}

func (s *status) codeFields(c *codec.Codec) {
	codec.String(c, &s.errorText)
	codec.Varint(c, &s.code)
}

// toError returns nil on success. errorText is untrusted, so it is truncated and escaped.
func (s *status) toError() error {
	if s.errorText == "" {
		return nil
	}
	err := &remoteError{text: textutil.EscapeLine(textutil.Truncate(s.errorText, maxErrorTextLength))}
	sentinels := sentinelErrors()
	if s.code > 0 && s.code <= len(sentinels) {
		err.sentinel = sentinels[s.code-1]
	}
	return err
}

// remoteError is an error that the peer reported.
type remoteError struct {
	text     string
	sentinel error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.sentinel }
