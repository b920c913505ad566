package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/cordon/cordon/internal/engine"
)

const (
	scopeTimeout      = 20 * time.Second
	scopePollInterval = 2 * time.Millisecond
)

// systemdScope is a transient scope unit of the user's systemd, for a user who cannot create cgroups directly.
type systemdScope struct {
	// placeholder is an idle process in the scope. systemd removes an empty
	// scope immediately, and with it the oom_kill counter.
	placeholder *exec.Cmd
	stdin       io.Closer // closing it makes placeholder exit
}

func (s *systemdScope) startPlaceholder() error {
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.placeholder = cmd
	s.stdin = stdin
	return nil
}

// release stops the placeholder, which lets systemd remove the scope. s may be nil.
func (s *systemdScope) release() {
	if s != nil && s.placeholder != nil {
		_ = s.stdin.Close()
		_ = s.placeholder.Wait()
	}
}

// joinScope moves the guest pid, which is still waiting for its steps, into a new scope.
func (l *limiter) joinScope(ctx context.Context, pid int) error {
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	if err := l.scope.startPlaceholder(); err != nil {
		return fmt.Errorf("start placeholder process: %w", err)
	}
	unit := cgroupName(l.sandboxRef) + ".scope"
	if err := startScope(ctx, unit, l.buildScopeProperties(pid, l.scope.placeholder.Process.Pid)); err != nil {
		return fmt.Errorf("this user is not permitted to create cgroups, and systemd did not create a scope (%w)", err)
	}
	dir, err := l.hierarchy.waitForScope(ctx, pid, unit)
	if err != nil {
		return err
	}
	// systemd silently ignores a limit whose controller is not delegated to it.
	for _, c := range l.listControllers() {
		if limit := readTrimmedFile(dir, string(c)+".max"); limit != "" && !strings.HasPrefix(limit, "max") {
			l.cgroups[c] = dir
		} else {
			err = fmt.Errorf("this user's systemd has no %s controller", c)
		}
	}
	return err
}

func newProperty[T string | uint64 | []uint32](name string, value T) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

func (l *limiter) buildScopeProperties(guestPID, placeholderPID int) []systemd.Property {
	properties := []systemd.Property{
		newProperty("PIDs", []uint32{uint32(guestPID), uint32(placeholderPID)}),
		newProperty("CollectMode", "inactive-or-failed"),
	}
	for _, c := range l.listControllers() {
		switch c {
		case memoryController:
			properties = append(properties,
				newProperty("MemoryMax", uint64(l.requested.Memory)), newProperty("MemorySwapMax", uint64(0)))
		case cpuController:
			quotaPerSecond := l.cpuQuota() * (1_000_000 / cpuPeriod)
			properties = append(properties, newProperty("CPUQuotaPerSecUSec", uint64(quotaPerSecond)))
		case pidsController:
			properties = append(properties, newProperty("TasksMax", uint64(l.requested.Pids+engine.GuestThreadCount)))
		}
	}
	return properties
}

// dialUserBus finds the user's bus as systemd's own tools do. The library's
// default lookup would run dbus-launch and modify this process's environment.
func dialUserBus(ctx context.Context) (*dbus.Conn, error) {
	address := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if runtimeDir := os.Getenv("XDG_RUNTIME_DIR"); address == "" && runtimeDir != "" {
		address = "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(runtimeDir, "bus"))
	}
	if address == "" {
		return nil, errors.New("neither DBUS_SESSION_BUS_ADDRESS nor XDG_RUNTIME_DIR is set")
	}
	return dbus.Connect(address, dbus.WithContext(ctx))
}

func startScope(ctx context.Context, unit string, properties []systemd.Property) error {
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialUserBus(ctx) })
	if err != nil {
		return fmt.Errorf("connect to the user bus: %w", err)
	}
	defer conn.Close()
	// By default, systemd 253 and later stops the whole scope after one OOM kill.
	// Earlier versions do not, and reject the property.
	oomPolicy := newProperty("OOMPolicy", "continue")
	_, err = conn.StartTransientUnitContext(ctx, unit, "fail", append(properties, oomPolicy), nil)
	if err != nil {
		_, err = conn.StartTransientUnitContext(ctx, unit, "fail", properties, nil)
	}
	return err
}

// waitForScope returns the cgroup directory of unit once pid is in it.
// StartTransientUnit returns as soon as the job is queued.
func (h cgroupHierarchy) waitForScope(ctx context.Context, pid int, unit string) (string, error) {
	for {
		_, path, _ := strings.Cut(readTrimmedFile("/proc/"+strconv.Itoa(pid), "cgroup"), "0::")
		if filepath.Base(path) == unit {
			return filepath.Join(h.unifiedRoot, path), nil
		}
		select {
		case <-ctx.Done():
			return "", errors.New("systemd did not move the sandbox into its scope")
		case <-time.After(scopePollInterval):
		}
	}
}
