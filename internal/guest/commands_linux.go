package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
)

// commandFilter enforces commands.deny.
type commandFilter struct {
	rules        []wire.DeniedCommand
	reportDenial func(args []string)

	mu         sync.Mutex
	lastDenial denial
}

type denial struct {
	pid                  uint32
	program, commandLine string
}

var errCommandDenied = errors.New("command denied by policy")

// checkExec returns an error if call, an execve or execveat, must fail. If a rule
// matches, it also reports the denial to the host and on the caller's stderr.
func (f *commandFilter) checkExec(call *systemCall) error {
	dirFD, pathAddress, argvAddress := int32(unix.AT_FDCWD), call.args[0], call.args[1]
	if call.number == unix.SYS_EXECVEAT {
		dirFD, pathAddress, argvAddress = int32(call.args[0]), call.args[1], call.args[2]
	}
	program, err := call.readPath(dirFD, pathAddress)
	if errors.Is(err, errMemoryUnreadable) {
		return err
	}
	// An invalid call continues, so that the kernel returns the right errno.
	if err != nil || unix.Access(program, unix.X_OK) != nil {
		return nil
	}
	args, _ := call.readStringArray(argvAddress)
	rule, matchedArgs := f.findRule(program, args)
	if rule == nil {
		return nil
	}
	isDuplicate := f.recordDenial(denial{call.pid, program, strings.Join(args, "\x00")})
	if !isDuplicate {
		f.reportDenial(matchedArgs)
		writeToStderr(int(call.pid), rule.Message)
	}
	return errCommandDenied
}

// recordDenial reports whether current repeats the previous denial with another
// program path, as happens when a shell tries each directory in PATH.
func (f *commandFilter) recordDenial(current denial) (isDuplicate bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.lastDenial
	f.lastDenial = current
	return current.pid == last.pid && current.commandLine == last.commandLine && current.program != last.program
}

// findRule returns the first rule that denies executing program with args, and
// the command line that it matched. It returns nil if no rule matches.
func (f *commandFilter) findRule(program string, args []string) (*wire.DeniedCommand, []string) {
	if len(f.rules) == 0 {
		return nil, nil
	}
	for _, commandLine := range listEquivalentCommands(program, args) {
		for i, rule := range f.rules {
			if policy.MatchCommand(rule.Pattern, commandLine) {
				return &f.rules[i], commandLine
			}
		}
	}
	return nil, nil
}

// listEquivalentCommands returns the command lines that describe one exec: with argv[0], with program,
// with its symlink target, with its #! interpreter and, if program is ld.so, without the loader.
func listEquivalentCommands(program string, args []string) [][]string {
	operands := args[min(1, len(args)):]
	target, _ := filepath.EvalSymlinks(program)
	commands := [][]string{args, slices.Concat([]string{program}, operands), slices.Concat([]string{target}, operands)}
	if interpreter, isScript := strings.CutPrefix(readFirstLine(program), "#!"); isScript {
		commands = append(commands, slices.Concat(strings.Fields(interpreter), []string{target}, operands))
	}
	if isLoader, _ := filepath.Match("ld-*.so*", filepath.Base(target)); isLoader {
		commands = append(commands, operands)
	}
	return commands
}

// readFirstLine returns the first line of program, limited to the 256 bytes in which the kernel looks for #!.
func readFirstLine(program string) string {
	fd, err := unix.Open(program, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buffer [256]byte
	n, _ := unix.Pread(fd, buffer[:], 0)
	line, _, _ := bytes.Cut(buffer[:max(n, 0)], []byte("\n"))
	return string(line)
}

// writeToStderr writes message and a newline to the stderr of process pid. It ignores errors.
func writeToStderr(pid int, message string) {
	fd, err := duplicateStderr(pid)
	if err != nil {
		// Unlike pidfd_getfd, this cannot open a socket and does not share the file offset.
		const flags = unix.O_WRONLY | unix.O_APPEND | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
		fd, err = unix.Open(procPath(pid, "fd/2"), flags, 0)
	}
	if err != nil {
		return
	}
	stderr := os.NewFile(uintptr(fd), "stderr")
	fmt.Fprintln(stderr, message)
	_ = stderr.Close()
}

func duplicateStderr(pid int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, unix.Stderr, 0)
}
