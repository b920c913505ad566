package guest

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// stopTimeout limits the wait for processes that cannot handle SIGSTOP yet, such as the parent in a vfork.
const stopTimeout = 500 * time.Millisecond

// pauser stops parents before their children, and continues them in reverse
// order. A shell that saw its child stop would take the terminal away from it.
type pauser struct {
	mu          sync.Mutex
	stoppedPIDs []int
}

func (p *pauser) pause() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	visited := map[int]bool{0: true, os.Getpid(): true}
	for {
		pids, err := listUnvisitedChildren(visited)
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			visited[pid] = true
			if !isRunning(pid) {
				continue // a process that is already stopped stays stopped after resume
			}
			if err := unix.Kill(pid, unix.SIGSTOP); err == nil {
				p.stoppedPIDs = append(p.stoppedPIDs, pid)
			}
		}
		deadline := time.Now().Add(stopTimeout)
		for slices.ContainsFunc(p.stoppedPIDs, isRunning) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

func (p *pauser) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pid := range slices.Backward(p.stoppedPIDs) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	p.stoppedPIDs = nil
}

// isStoppedByJobControl reports whether pid is still stopped, and not because of pause.
func (p *pauser) isStoppedByJobControl(pid int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.Contains(p.stoppedPIDs, pid) && !isRunning(pid)
}

// listUnvisitedChildren returns the processes that are not in visited, but whose parent is.
func listUnvisitedChildren(visited map[int]bool) (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || visited[pid] {
			continue
		}
		if _, parentPID := readProcessState(pid); visited[parentPID] {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// isRunning reports whether pid is neither stopped (T, t), a zombie (Z) nor dead (X).
func isRunning(pid int) bool {
	state, _ := readProcessState(pid)
	return !strings.Contains("TtZX", state)
}

// readProcessState parses /proc/PID/stat. state is "X" if pid does not exist.
func readProcessState(pid int) (state string, parentPID int) {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	afterComm := stat[bytes.LastIndexByte(stat, ')')+1:]
	if _, err := fmt.Sscan(string(afterComm), &state, &parentPID); err != nil {
		return "X", 0
	}
	return state, parentPID
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }
