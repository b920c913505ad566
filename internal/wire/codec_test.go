package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/layer"
)

func TestMessagesRoundTrip(t *testing.T) {
	for _, original := range []message{
		&configureRequest{protocolVersion, Config{
			UID: 1 << 31, GID: 2, WorkDir: "/work", HostPorts: []uint16{65535}, AllowedPorts: []uint16{80, 443},
			DenyCommands: []DeniedCommand{{"git push", "denied"}},
		}, true},
		&extractRequest{"/work", []string{"not\xffUTF-8", ""}},
		&startRequest{Command{Args: []string{"sh"}, Env: []string{"A=1"}, Dir: "/", Main: true}, true, false},
		&startRequest{Command{Args: []string{"sh"}, Terminal: &TerminalSize{24, 80}}, false, true},
		&processControl{signal: syscall.SIGUSR1},
		&processControl{signal: 40}, // a real-time signal, which has no name
		&processEvent{ExitStatus: ExitStatus{Code: 137, Signal: syscall.SIGKILL}},
		&destination{"example.test", 443},
		&argumentList{"a", "b"},
		&layerRequest{WorkLayer, "a/b"},
		&walkEntry{Path: "a", Kind: layer.Symlink, Executable: true, Size: 1, Target: "b", ModTime: time.Unix(-5, 7)},
		&status{"failed", 2},
		&InitConfig{
			UID: 1, GID: 2, Files: []File{{"a", "b", "c"}}, ScratchDirs: []string{"d"}, OwnedDirs: []string{"e"},
			ChownDirs: []string{"f"}, ReadOnlyPaths: []string{"g"}, NoOverlay: true, DisableInterfaces: true,
			DiskLimit: 1 << 40, ExactDiskLimit: true,
		},
		&ShutdownReport{OutOfMemory: true, DiskLimitExceeded: true},
	} {
		messageType := reflect.TypeOf(original).Elem()
		t.Run(messageType.Name(), func(t *testing.T) {
			newMessage := func() message { return reflect.New(messageType).Interface().(message) }
			data := encode(nil, original)
			decoded := newMessage()
			requireNoError(t, decode(data, decoded))
			if !reflect.DeepEqual(decoded, original) {
				t.Errorf("got %+v, expected %+v", decoded, original)
			}
			for size := range len(data) {
				if err := decode(data[:size], newMessage()); !errors.Is(err, errProtocol) {
					t.Errorf("first %d bytes: got %v, expected a protocol violation", size, err)
				}
			}
		})
	}
}

// A host collects layers from pods, and execs in runs, that an earlier release started, with no version check.
func TestUnversionedEncodingsAreStable(t *testing.T) {
	for expected, m := range map[string]message{
		"00000202":         &ShutdownReport{DiskLimitExceeded: true, HasLayer: true},
		"08776f726b0261":   &layerRequest{WorkLayer, "a"},
		"020261000600080a": &walkEntry{Path: "a", Kind: layer.File, Size: 3, ModTime: time.Unix(4, 5)},
		"020261000600080a8006": &walkEntry{
			Path: "a", Kind: layer.File, Size: 3, ModTime: time.Unix(4, 5), Permissions: 0o600,
		},
		"027806":             &status{"x", 3},
		"020261000000020000": &startRequest{Command: Command{Args: []string{"a"}}, hasStdin: true},
	} {
		if actual := hex.EncodeToString(encode(nil, m)); actual != expected {
			t.Errorf("%T: got %s, expected %s", m, actual, expected)
		}
	}
}

func TestDecodeRejectsMalformedMessages(t *testing.T) {
	for _, test := range []struct {
		name   string
		data   []byte
		target message
	}{
		{"trailing byte", []byte{0}, emptyMessage{}},
		{"negative length", []byte{1}, &argumentList{}},
		{"length beyond the input", []byte{0xfe, 0xff, 0xff, 0xff, 0x0f}, &argumentList{}},
		{"port 65536", []byte{0, 0x80, 0x80, 0x08}, &destination{}},
		{"long hostname", encode(nil, &destination{host: strings.Repeat("a", maxHostnameLength+1)}), &destination{}},
		{"unknown entry kind", encode(nil, &walkEntry{Kind: layer.Special + 1}), &walkEntry{}},
		{"negative size", encode(nil, &walkEntry{Kind: layer.File, Size: -1}), &walkEntry{}},
	} {
		if err := decode(test.data, test.target); !errors.Is(err, errProtocol) {
			t.Errorf("%s: got %v, expected a protocol violation", test.name, err)
		}
	}
}

func TestReadMessageErrors(t *testing.T) {
	for _, test := range []struct {
		name     string
		data     []byte
		expected error
	}{
		{"no data", nil, io.ErrUnexpectedEOF},
		{"no body", []byte{0, 0, 0, 8}, io.ErrUnexpectedEOF},
		{"above the size limit", []byte{0, 0, 0, 9}, errProtocol},
	} {
		if err := readMessage(bytes.NewReader(test.data), emptyMessage{}, 8); !errors.Is(err, test.expected) {
			t.Errorf("%s: got %v, expected %v", test.name, err, test.expected)
		}
	}
}

func TestStatusPreservesErrors(t *testing.T) {
	for _, test := range []struct {
		err, sentinel error
		text          string
	}{
		{fmt.Errorf("start: %w", ErrNotFound), ErrNotFound, "start: command not found"},
		{fmt.Errorf("open a: %w", syscall.ENOENT), fs.ErrNotExist, "open a: no such file or directory"},
		{errors.New("two\nlines\x1b"), nil, `two\nlines\x1b`},
		{errors.New(""), nil, "unknown error"},
	} {
		err := newStatus(test.err).toError()
		if err == nil || err.Error() != test.text || !errors.Is(errors.Unwrap(err), test.sentinel) {
			t.Errorf("got %v, expected %q wrapping %v", err, test.text, test.sentinel)
		}
	}
	if err := (&status{"failed", 99}).toError(); err == nil || errors.Unwrap(err) != nil {
		t.Errorf("unknown code: got %v, expected an error with no sentinel", err)
	}
}
