package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notifyListener receives seccomp user-space notifications; see seccomp_unotify(2).
type notifyListener struct{ fd uintptr }

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	pid, _    uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// notificationResponse is struct seccomp_notif_resp.
type notificationResponse struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// serve calls handle in a new goroutine for each notification, so that the next one is received at once.
// Until then, a signal can fail the call with EINTR, which few programs expect from rename.
func (l *notifyListener) serve(handle func(*systemCall) unix.Errno) {
	// SYNC_WAKE_UP (Linux 6.6) switches to this thread on the caller's CPU, which shortens that interval further.
	_ = unix.IoctlSetInt(int(l.fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		call := &systemCall{}
		errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call.notification))
		if errno == unix.EINTR || errno == unix.ENOENT {
			continue
		}
		if errno != 0 {
			_ = unix.Close(int(l.fd)) // intercepted calls now fail instead of blocking forever
			return
		}
		go func() {
			defer call.close()
			l.respond(call.id, handle(call))
		}()
	}
}

// respond fails the call id with errno or, if errno is 0, lets the kernel execute it.
func (l *notifyListener) respond(id uint64, errno unix.Errno) {
	response := notificationResponse{id: id, errno: -int32(errno)}
	if errno == 0 {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) == unix.EINTR {
		continue
	}
}

func (l *notifyListener) ioctl(request uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, l.fd, request, uintptr(argument))
	return errno
}

// systemCall is an intercepted, blocked system call, with access to the caller's memory.
type systemCall struct {
	notification
	memory *os.File // /proc/PID/mem, opened on first use
}

const (
	// maxStringSize and maxArgvSize are no lower than the kernel's limits for execve.
	maxStringSize = 128 << 10
	maxArgvSize   = 6 << 20
	pointerSize   = 8
)

var errMemoryUnreadable = errors.New("the calling process's memory is not readable")

func (c *systemCall) isExec() bool {
	return c.number == unix.SYS_EXECVE || c.number == unix.SYS_EXECVEAT
}

func (c *systemCall) close() { _ = c.memory.Close() }

// readMemory returns size bytes at address, or fewer if the mapping ends first.
func (c *systemCall) readMemory(address uint64, size int) ([]byte, error) {
	if c.memory == nil {
		fd, err := unix.Open(procPath(int(c.pid), "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, errMemoryUnreadable
		}
		c.memory = os.NewFile(uintptr(fd), "mem")
	}
	data := make([]byte, size)
	n, _ := c.memory.ReadAt(data, int64(address))
	if n == 0 {
		return nil, unix.EFAULT
	}
	return data[:n], nil
}

// readString reads the NUL-terminated string at address.
func (c *systemCall) readString(address uint64) (string, error) {
	var value []byte
	for len(value) <= maxStringSize {
		chunk, err := c.readMemory(address+uint64(len(value)), max(256, len(value)))
		if err != nil {
			return "", err
		}
		chunk, _, isTerminated := bytes.Cut(chunk, []byte{0})
		value = append(value, chunk...)
		if isTerminated {
			return string(value), nil
		}
	}
	return "", unix.E2BIG
}

// readStringArray reads the NULL-terminated array of strings at address, such as argv.
func (c *systemCall) readStringArray(address uint64) (values []string, err error) {
	for totalSize := 0; address != 0; address += pointerSize {
		element, err := c.readMemory(address, pointerSize)
		if err != nil || len(element) < pointerSize {
			return nil, unix.EFAULT
		}
		pointer := binary.NativeEndian.Uint64(element)
		if pointer == 0 {
			break
		}
		value, err := c.readString(pointer)
		if err != nil {
			return nil, err
		}
		totalSize += len(value) + pointerSize
		if totalSize > maxArgvSize {
			return nil, unix.E2BIG
		}
		values = append(values, value)
	}
	return values, nil
}

// readPath reads the path at address, which is relative to the caller's dirFD, and
// returns a path that resolves to the same file in the guest.
func (c *systemCall) readPath(dirFD int32, address uint64) (string, error) {
	name, err := c.readString(address)
	if err != nil {
		return "", err
	}
	dir := procPath(int(c.pid), "cwd")
	if dirFD != unix.AT_FDCWD {
		dir = procPath(int(c.pid), "fd/"+strconv.Itoa(int(dirFD)))
	}
	if name == "" { // AT_EMPTY_PATH
		return dir, nil
	}
	if rest, isProcSelf := strings.CutPrefix(name, "/proc/self/"); isProcSelf {
		return procPath(int(c.pid), rest), nil
	}
	return resolvePath(dir, name), nil
}
