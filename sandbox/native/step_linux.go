package native

import (
	"encoding/binary"
	"io"
)

// opcode selects what a step does. Relative paths are resolved in the staging root.
type opcode uint8

const (
	opMountStaging    opcode = iota // mount a tmpfs on path, and change into it
	opMkdir                         // create the directory path
	opWriteFile                     // create the file path with the content data
	opSymlink                       // create path as a symlink to source
	opWhiteout                      // create an overlayfs whiteout at path
	opMount                         // mount(2), with source also as the filesystem type
	opBindMount                     // bind-mount source on path, with flags as mount attributes
	opReceiveMount                  // attach the next mount that the supervisor sends at path
	opRemountReadOnly               // make path read-only, if it exists
	opSetHostname                   // set the hostname to data
	opLimitProcesses                // set RLIMIT_NPROC to flags, when there is no pids cgroup
	opPivotRoot                     // make path the root, and unmount the host's
	opConfine                       // drop capabilities and install the seccomp filter
)

// step is one instruction of the mount plan, which the guest executes before any workload starts.
type step struct {
	op                 opcode
	path, source, data string
	flags              uint64
	optional           bool // a failure is ignored

	// The remaining fields are not sent to the guest.
	description string // completes the message "the sandbox could not ..."
	idMap       idMapMode
}

// idMapMode selects whether a source is idmapped to the workload's user when the identity is remapped.
type idMapMode uint8

const (
	noIDMap idMapMode = iota
	idMapRequired
	idMapOrEmpty // fall back to an empty directory if the filesystem does not support idmapped mounts
)

// encodeSteps avoids reflection-based encoders, which take longer than executing the steps.
func encodeSteps(steps []step) []byte {
	message := make([]byte, 4, 16<<10)
	for _, s := range steps {
		var optional byte
		if s.optional {
			optional = 1
		}
		message = binary.AppendUvarint(append(message, byte(s.op), optional), s.flags)
		for _, field := range [...]string{s.path, s.source, s.data} {
			message = append(binary.AppendUvarint(message, uint64(len(field))), field...)
		}
	}
	binary.LittleEndian.PutUint32(message, uint32(len(message)-4))
	return message
}

// decodeSteps trusts its input, which only the supervisor can write.
func decodeSteps(r io.Reader) ([]step, error) {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return nil, err
	}
	message := make([]byte, binary.LittleEndian.Uint32(size[:]))
	if _, err := io.ReadFull(r, message); err != nil {
		return nil, err
	}
	readUint := func() uint64 {
		value, n := binary.Uvarint(message)
		message = message[n:]
		return value
	}
	readString := func() string {
		n := readUint()
		value := string(message[:n])
		message = message[n:]
		return value
	}
	steps := make([]step, 0, 256)
	for len(message) > 0 {
		steps = append(steps, step{
			op: opcode(readUint()), optional: readUint() == 1, flags: readUint(),
			path: readString(), source: readString(), data: readString(),
		})
	}
	return steps, nil
}

// setupResult is the guest's reply to the steps. If errno is not 0, the step at stepIndex failed.
type setupResult struct{ stepIndex, errno uint32 }

func (r setupResult) encode() []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, r.stepIndex), r.errno)
}

func readSetupResult(r io.Reader) (setupResult, error) {
	var message [8]byte
	_, err := io.ReadFull(r, message[:])
	return setupResult{binary.LittleEndian.Uint32(message[:]), binary.LittleEndian.Uint32(message[4:])}, err
}
