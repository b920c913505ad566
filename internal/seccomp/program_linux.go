package seccomp

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's offset is that of its low 32 bits.
const (
	OffsetNumber = 0
	OffsetArch   = 4
	OffsetArg0   = 16
	OffsetArg1   = 24
)

// Instruction is one classic BPF instruction.
type Instruction = unix.SockFilter

// Program is a sequence of instructions.
type Program []Instruction

// Load loads the 32-bit word at offset in struct seccomp_data into the accumulator.
func Load(offset uint32) Instruction {
	return Instruction{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// Jump compares the accumulator with value using condition, such as unix.BPF_JEQ,
// and skips the next skipTrue or skipFalse instructions.
func Jump(condition uint16, value uint32, skipTrue, skipFalse uint8) Instruction {
	return Instruction{Code: unix.BPF_JMP | condition | unix.BPF_K, K: value, Jt: skipTrue, Jf: skipFalse}
}

// Return ends the program with action, a SECCOMP_RET value.
func Return(action uint32) Instruction {
	return Instruction{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// ReturnErrno skips the system call and makes it return errno. With errno 0 it appears to succeed.
func ReturnErrno(errno unix.Errno) Instruction { return Return(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// Prologue returns foreignAction for a system call of any ABI but NativeArch,
// and otherwise loads the system call number.
func Prologue(foreignAction uint32) Program {
	return Program{Load(OffsetArch), Jump(unix.BPF_JEQ, NativeArch, 1, 0), Return(foreignAction), Load(OffsetNumber)}
}

// Install loads p as a filter for the calling thread, with the SECCOMP_FILTER_FLAG values in flags.
// It returns the notification descriptor if flags includes SECCOMP_FILTER_FLAG_NEW_LISTENER.
func (p Program) Install(flags uintptr) (listenerFD uintptr, err error) {
	// Without SPEC_ALLOW, older kernels enable speculation mitigations that slow down all of the workload's code.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fprog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&fprog)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return fd, nil
}
