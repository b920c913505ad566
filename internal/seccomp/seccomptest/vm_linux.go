package seccomptest

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/cordon/cordon/internal/seccomp"
)

// Evaluate returns the action that program takes for the system call number of the ABI arch, with args.
func Evaluate(t testing.TB, program seccomp.Program, arch, number uint32, args ...uint64) uint32 {
	t.Helper()
	instructions := make([]bpf.Instruction, len(program))
	for i, raw := range program {
		instructions[i] = bpf.RawInstruction{Op: raw.Code, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}.Disassemble()
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatalf("load BPF program: %v", err)
	}
	// The words of struct seccomp_data on a little-endian CPU: nr, arch, instruction_pointer, args.
	words := [16]uint32{number, arch}
	for i, arg := range args {
		words[4+2*i] = uint32(arg)
		words[5+2*i] = uint32(arg >> 32)
	}
	data, _ := binary.Append(nil, binary.BigEndian, words) // the VM loads words in network byte order
	action, err := vm.Run(data)
	if err != nil {
		t.Fatalf("run BPF program: %v", err)
	}
	return uint32(action)
}
