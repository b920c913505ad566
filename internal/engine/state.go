package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/fsutil"
)

// stateFile is the file in SandboxRef.Dir that SaveState writes.
const stateFile = "place.json"

// SandboxRef identifies one sandbox. It is stored before the sandbox starts, and suffices for a later process to
// recover or remove it.
type SandboxRef struct {
	// ID is unique across machines, and valid as the name of a container or pod.
	ID string `json:"id"`
	// Dir is a host directory for the engine's exclusive use. Start creates it and Remove deletes it.
	Dir string `json:"dir"`
}

// SaveState stores state as JSON in ref.Dir. An engine calls it before it creates resources outside that directory.
func SaveState[State any](ref SandboxRef, state State) error {
	data, err := json.Marshal(state)
	if err != nil {
		return fmt.Errorf("encode the state of sandbox %s: %w", ref.ID, err)
	}
	if err := os.MkdirAll(ref.Dir, 0o700); err != nil {
		return fmt.Errorf("create the directory of sandbox %s: %w", ref.ID, err)
	}
	return fsutil.WriteFileAtomic(filepath.Join(ref.Dir, stateFile), data)
}

// LoadState returns what SaveState stored for ref, or ErrSandboxNotFound.
func LoadState[State any](ref SandboxRef) (State, error) {
	var state State
	path := filepath.Join(ref.Dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, ErrSandboxNotFound
	}
	if err != nil {
		return state, fmt.Errorf("read the state of sandbox %s: %w", ref.ID, err)
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return state, fmt.Errorf("decode %s: %w", path, err)
	}
	return state, nil
}
