package guest

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newOwnSystemCall returns a systemCall that reads the test process's memory.
func newOwnSystemCall(t *testing.T) *systemCall {
	call := &systemCall{notification: notification{pid: uint32(os.Getpid())}}
	t.Cleanup(call.close)
	return call
}

// pinCStrings returns a NULL-terminated array of C strings that stays valid until the test ends.
func pinCStrings(t *testing.T, values ...string) []*byte {
	t.Helper()
	array, err := syscall.SlicePtrFromStrings(values)
	requireNoError(t, err)
	pinner := new(runtime.Pinner)
	pinner.Pin(&array[0])
	t.Cleanup(pinner.Unpin)
	return array
}

func addressOf[T any](pointer *T) uint64 { return uint64(uintptr(unsafe.Pointer(pointer))) }

func TestReadStringArray(t *testing.T) {
	call := newOwnSystemCall(t)
	args := []string{"git", "", strings.Repeat("x", maxStringSize-1)}
	for _, test := range []struct {
		name     string
		address  uint64
		expected []string
		err      error
	}{
		{"argv", addressOf(&pinCStrings(t, args...)[0]), args, nil},
		{"NULL", 0, nil, nil},
		{"unmapped address", 8, nil, unix.EFAULT},
		{"oversized string", addressOf(&pinCStrings(t, strings.Repeat("x", 4*maxStringSize))[0]), nil, unix.E2BIG},
	} {
		actual, err := call.readStringArray(test.address)
		if !slices.Equal(actual, test.expected) || !errors.Is(err, test.err) {
			t.Errorf("%s: got %d strings and error %v", test.name, len(actual), err)
		}
	}
}

func TestPathsResolveAsInTheCallingProcess(t *testing.T) {
	call := newOwnSystemCall(t)
	for _, test := range []struct {
		dirFD          int32
		path, expected string
	}{
		{unix.AT_FDCWD, "/bin/sh", "/bin/sh"},
		{unix.AT_FDCWD, "link/../a", procPath(os.Getpid(), "cwd/link/../a")},
		{5, "a", procPath(os.Getpid(), "fd/5/a")},
		{5, "", procPath(os.Getpid(), "fd/5")},
		{unix.AT_FDCWD, "/proc/self/fd/3", procPath(os.Getpid(), "fd/3")},
	} {
		actual, err := call.readPath(test.dirFD, addressOf(pinCStrings(t, test.path)[0]))
		if err != nil || actual != test.expected {
			t.Errorf("%+v: got %q, %v", test, actual, err)
		}
	}
}
