package mask

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/credentials"
)

// installDuration bounds the time that a tool takes to fill a cache entry. A path that changed more recently than
// that is watched at any depth.
const installDuration = 10 * time.Minute

// scanner applies rules to source and writes the result to layer. It is the fs.FS that globs read, and records the
// stat data of each path before reading it.
type scanner struct {
	ctx           context.Context
	source, layer string
	// rule is the one being applied. The names that the fs.FS methods take are relative to its Prefix.
	rule    Rule
	watches map[string]uint64
	// listings are kept by absolute path, since each alternative of a glob reads the same directories.
	listings map[string][]fs.DirEntry
	// lastChange is the newest change time among the watches.
	lastChange    time.Time
	hiddenCount   int
	redactedCount int
}

func (s *scanner) Open(name string) (fs.File, error) { return os.Open(s.watch(name)) }

func (s *scanner) Stat(name string) (fs.FileInfo, error) {
	// The parent's stat data shows whether name exists, which is all that matters for a hidden or an absent path.
	path := filepath.Join(s.watch(filepath.Dir(name)), filepath.Base(name))
	info, err := os.Lstat(path)
	if err != nil || s.rule.Action == Hide {
		return info, err
	}
	s.watch(name)
	return info, nil
}

func (s *scanner) ReadDir(name string) ([]fs.DirEntry, error) {
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	path := s.watch(name)
	if entries, listed := s.listings[path]; listed {
		return entries, nil
	}
	entries, err := os.ReadDir(path)
	if err == nil {
		s.listings[path] = entries
	}
	return entries, err
}

// watch records name if it is within the rule's WatchDepth or changed recently, and returns its absolute path.
func (s *scanner) watch(name string) string {
	relative := filepath.Join(s.rule.Prefix, name)
	path := filepath.Join(s.source, relative)
	if _, watched := s.watches[relative]; watched {
		return path
	}
	hash, changeTime := hashStat(unix.AT_FDCWD, path)
	if hash == 0 && name != "." { // the creation of an absent path changes its parent
		s.watch(filepath.Dir(name))
		return path
	}
	withinDepth := s.rule.WatchDepth == 0 || strings.Count(name, "/") < s.rule.WatchDepth
	if withinDepth || time.Since(changeTime) < installDuration {
		s.watches[relative] = hash
		if changeTime.After(s.lastChange) {
			s.lastChange = changeTime
		}
	}
	return path
}

func (s *scanner) applyRules(rules []Rule) error {
	for _, rule := range rules {
		if rule.IfRedacted && s.redactedCount == 0 {
			continue
		}
		s.rule = rule
		// Glob skips a directory that the user cannot list, which the workload cannot list either.
		names, err := doublestar.Glob(s, rule.Glob, doublestar.WithNoFollow())
		if err != nil {
			return fmt.Errorf("match %s: %w", rule.Glob, err)
		}
		for _, name := range names {
			if err := s.applyRule(name); err != nil {
				return fmt.Errorf("mask %s: %w", filepath.Join(s.source, rule.Prefix, name), err)
			}
		}
	}
	return context.Cause(s.ctx)
}

func (s *scanner) applyRule(name string) error {
	relative := s.rule.Prefix + name
	if s.rule.Action == Hide {
		return s.createEntry(relative, func(path string) error {
			s.hiddenCount++
			return unix.Mknod(path, unix.S_IFCHR, 0) // an overlayfs whiteout, which needs no privilege
		})
	}
	info, err := s.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // a removed file has no content to redact
	}
	data, err := os.ReadFile(filepath.Join(s.source, relative))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	redacted, found := credentials.Redact(data)
	if !found {
		return nil
	}
	s.redactedCount++
	return s.createEntry(relative, func(path string) error {
		return errors.Join(os.WriteFile(path, redacted, 0o600), os.Chmod(path, info.Mode().Perm()),
			os.Chtimes(path, time.Time{}, info.ModTime()))
	})
}

// createEntry creates the parent directories of name in the layer and calls create with its path there. It skips a
// name that is masked already, and one that is reached through a symlink, which a directory would replace.
func (s *scanner) createEntry(name string, create func(path string) error) error {
	relative := "."
	for component := range strings.SplitSeq(name, "/") {
		info, err := os.Lstat(filepath.Join(s.source, relative))
		if err != nil || !info.IsDir() {
			return nil //nolint:nilerr // the path was removed
		}
		directory := filepath.Join(s.layer, relative)
		if err := errors.Join(os.MkdirAll(directory, 0o700), os.Chmod(directory, info.Mode().Perm()|0o700)); err != nil {
			return err
		}
		relative = filepath.Join(relative, component)
		if existing, err := os.Lstat(filepath.Join(s.layer, relative)); err == nil && !existing.IsDir() {
			return nil
		}
	}
	path := filepath.Join(s.layer, name)
	if err := os.RemoveAll(path); err != nil { // Hide replaces the redacted files below a directory
		return err
	}
	return create(path)
}

// buildIndex returns the index for the finished scan.
func (s *scanner) buildIndex() index {
	result := index{paths: slices.Sorted(maps.Keys(s.watches))}
	for _, hash := range s.watches {
		result.statHash += hash
	}
	if s.hiddenCount+s.redactedCount > 0 {
		result.layer = filepath.Base(s.layer)
	}
	return result
}
