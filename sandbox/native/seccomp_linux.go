package native

import (
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/seccomp"
)

// syscallRule is how the filter treats one system call.
type syscallRule uint8

const (
	ruleDeny syscallRule = iota // EPERM
	ruleAllow
	ruleUnimplemented // ENOSYS, which makes a C library fall back to an older call
	ruleDenyNamespaces
	ruleDenyTerminalInjection
	ruleRestrictSocketFamily
)

// maxKnownSyscall is the highest system call number that existed when the allowlist was written.
const maxKnownSyscall = unix.SYS_REMOVEXATTRAT

// installSeccompFilter sets no_new_privs and installs the allowlist on all threads.
func installSeccompFilter() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl(PR_SET_NO_NEW_PRIVS)", err)
	}
	_, err := buildSeccompFilter().Install(unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	return err
}

// syscallRange applies rule to the numbers from first up to the start of the next range.
type syscallRange struct {
	first uint32
	rule  syscallRule
}

// buildSeccompFilter compiles a binary search over ranges of system call numbers. The kernel
// evaluates a new filter once for each number, so a linear filter loads in 1.1 ms and a tree in 0.1 ms.
func buildSeccompFilter() seccomp.Program {
	var ranges []syscallRange
	for number, rule := range buildRuleTable() {
		if len(ranges) == 0 || ranges[len(ranges)-1].rule != rule {
			ranges = append(ranges, syscallRange{uint32(number), rule})
		}
	}
	return append(seccomp.Prologue(unix.SECCOMP_RET_KILL_PROCESS), compileSearchTree(ranges)...)
}

// buildRuleTable returns the rules by system call number. The last one applies to all higher numbers.
func buildRuleTable() []syscallRule {
	table := make([]syscallRule, maxKnownSyscall+2)
	setRule := func(rule syscallRule, numbers ...int) {
		for _, number := range numbers {
			table[number] = rule
		}
	}
	setRule(ruleAllow, slices.Concat(commonAllowedSyscalls(), archAllowedSyscalls())...)
	// clone3 and io_uring pass their arguments in memory, which a filter cannot inspect.
	setRule(ruleUnimplemented, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER,
		unix.SYS_IO_URING_REGISTER, maxKnownSyscall+1)
	setRule(ruleDenyNamespaces, unix.SYS_CLONE, unix.SYS_UNSHARE)
	setRule(ruleRestrictSocketFamily, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)
	setRule(ruleDenyTerminalInjection, unix.SYS_IOCTL)
	return table
}

func compileSearchTree(ranges []syscallRange) seccomp.Program {
	if len(ranges) == 1 {
		return ranges[0].rule.compile()
	}
	middle := len(ranges) / 2
	lower, upper := compileSearchTree(ranges[:middle]), compileSearchTree(ranges[middle:])
	if len(lower) > math.MaxUint8 {
		panic("the seccomp filter exceeds the range of a conditional jump")
	}
	skipLower := seccomp.Jump(unix.BPF_JGE, ranges[middle].first, uint8(len(lower)), 0)
	return slices.Concat(seccomp.Program{skipLower}, lower, upper)
}

func (r syscallRule) compile() seccomp.Program {
	allow, deny := seccomp.Return(unix.SECCOMP_RET_ALLOW), seccomp.ReturnErrno(unix.EPERM)
	switch r {
	case ruleAllow:
		return seccomp.Program{allow}
	case ruleUnimplemented:
		return seccomp.Program{seccomp.ReturnErrno(unix.ENOSYS)}
	case ruleDenyNamespaces:
		return seccomp.Program{
			seccomp.Load(seccomp.OffsetArg0), seccomp.Jump(unix.BPF_JSET, namespaceFlags, 0, 1), deny, allow,
		}
	case ruleDenyTerminalInjection:
		return matchArgument(seccomp.OffsetArg1, []uint32{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD}, deny, allow)
	case ruleRestrictSocketFamily:
		// Other families, such as vsock, are not confined by a network namespace.
		families := []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
		return matchArgument(seccomp.OffsetArg0, families, allow, seccomp.ReturnErrno(unix.EAFNOSUPPORT))
	default:
		return seccomp.Program{deny}
	}
}

// matchArgument ends with onMatch if the word at offset is one of values, and otherwise with onMismatch.
func matchArgument(offset uint32, values []uint32, onMatch, onMismatch seccomp.Instruction) seccomp.Program {
	program := seccomp.Program{seccomp.Load(offset)}
	for i, value := range values {
		program = append(program, seccomp.Jump(unix.BPF_JEQ, value, uint8(len(values)-i), 0))
	}
	return append(program, onMismatch, onMatch)
}
