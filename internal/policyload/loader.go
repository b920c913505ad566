// Package policyload reads policy files, trust and the ceiling, and builds the policy of a request. It is the only
// way to a run's policy, so trust and the ceiling hold for every caller.
package policyload

import (
	"bytes"
	"path/filepath"
	"sync"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/worktree"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
)

// Limits of a run for which nobody set any. The default for memory is in GetDefaultLimits.
const (
	defaultPids = 8192
	// DefaultDisk is how many bytes a sandbox may write.
	DefaultDisk = 50 << 30
)

// GetDefaultLimits returns the limits that apply where no layer sets one.
func GetDefaultLimits() policy.Limits {
	return policy.Limits{Memory: getMachineMemory() / 4 * 3, Pids: defaultPids, Disk: DefaultDisk}
}

// Loader loads the policy of one work tree. It is safe for concurrent use.
type Loader struct {
	Tree   *worktree.Tree
	Notify func(message string)
	// Confirm asks the user a question. If it is nil, the answer is no.
	Confirm func(question string) bool

	layers   parseCache[*policy.Layer]
	ceilings parseCache[*policy.Ceiling]
}

// parseCache holds the last parsed form of each file. A command reads its files more than once, and a long-lived
// client must see their changes, so files are read each time and parsed only if their content is new.
type parseCache[Parsed any] struct {
	mutex   sync.Mutex
	entries map[string]parsedFile[Parsed]
}

type parsedFile[Parsed any] struct {
	data   []byte
	parsed Parsed
}

// get returns the result of parse for the file at path, whose content is data.
func (c *parseCache[Parsed]) get(path string, data []byte, parse func() (Parsed, error)) (Parsed, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry, found := c.entries[path]; found && bytes.Equal(entry.data, data) {
		return entry.parsed, nil
	}
	parsed, err := parse()
	if err != nil {
		return parsed, err
	}
	if c.entries == nil {
		c.entries = map[string]parsedFile[Parsed]{}
	}
	c.entries[path] = parsedFile[Parsed]{data: data, parsed: parsed}
	return parsed, nil
}

// ReadFiles reads the ceiling, the user's policy and the repository's.
func (l *Loader) ReadFiles() (*Files, error) {
	ceiling, err := readCeiling(&l.ceilings)
	if err != nil {
		return nil, err
	}
	user, err := l.readUserLayer()
	if err != nil {
		return nil, err
	}
	files := &Files{loader: l, ceiling: ceiling, user: user, repository: &policy.Layer{}}
	file, err := yamlconf.FindInRepo(l.Tree.Root, yamlconf.PolicyFileName)
	if err != nil {
		return nil, err
	}
	if file == nil {
		return files, nil
	}
	files.repository, err = l.parseLayer(file, l.Tree.Root)
	if err != nil {
		return nil, err
	}
	files.trustRequest = newTrustRequest(file, files.repository, user)
	return files, nil
}

func (l *Loader) readUserLayer() (*policy.Layer, error) {
	dir, err := store.GetConfigDir()
	if err != nil {
		return &policy.Layer{}, nil //nolint:nilerr // without a home directory, the user has no files
	}
	file, err := yamlconf.Find(dir, yamlconf.PolicyFileName)
	if err != nil || file == nil {
		return &policy.Layer{}, err
	}
	return l.parseLayer(file, dir)
}

// parseLayer parses file, whose relative paths start at dir.
func (l *Loader) parseLayer(file *yamlconf.File, dir string) (*policy.Layer, error) {
	return l.layers.get(dir+"\x00"+file.Name, file.Data, func() (*policy.Layer, error) {
		return ParseLayer(file.Name, file.Data, dir)
	})
}

// ParsePatterns validates globs, which the setting key supplies, and makes them relative to the work tree's root.
func (l *Loader) ParsePatterns(globs []string, key string) (policy.Patterns, error) {
	return l.describeWorkspace().ParsePatterns(globs, policy.Source{File: key})
}

// describeWorkspace gives the policy package the host lookups that resolve absolute patterns.
func (l *Loader) describeWorkspace() policy.Workspace {
	return policy.Workspace{Root: l.Tree.Root, ResolvePath: func(path string) string {
		resolved, _ := filepath.EvalSymlinks(path) // empty if path does not exist
		return resolved
	}}
}
