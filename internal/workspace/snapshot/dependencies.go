package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/credentials"
)

// FindDependencies returns the directory of the dependency tree with key, and whether it exists.
func (p Pool) FindDependencies(key string) (dir string, exists bool) {
	dir = p.joinPath(dependenciesDir, key)
	return dir, Lstat(dir).IsDir()
}

// CopyDependencies copies entries, which are sorted, from the work tree to the
// dependency tree with key. The tree is created atomically.
func (p Pool) CopyDependencies(ctx context.Context, key string, entries []Entry, progress Progress) error {
	if err := p.sweepDependencies(); err != nil {
		return err
	}
	tree, err := p.ResetTempDir()
	if err != nil {
		return err
	}
	source := &workTreeSource{root: p.Root}
	fetchRedacted := func(e *Entry, destination string) error {
		if err := source.fetch(e, destination); err != nil || !e.IsFile() {
			return err
		}
		return redactInstallMetadata(e, destination)
	}
	if err := populateTree(ctx, tree, planSync(nil, entries, source).add, progress, fetchRedacted); err != nil {
		return err
	}
	if err := os.Chmod(tree, 0o755); err != nil {
		return fmt.Errorf("publish dependency tree: %w", err)
	}
	dir, _ := p.FindDependencies(key)
	if err := os.Rename(tree, dir); err != nil {
		return fmt.Errorf("publish dependency tree: %w", err)
	}
	return nil
}

// isInstallMetadata reports whether a package manager may record a URL in the file at name. Other files are a
// package's published content.
func isInstallMetadata(name string) bool {
	base, parent := path.Base(name), path.Base(path.Dir(name))
	switch base {
	case "package.json", "direct_url.json", "pip.conf", "uv.toml", "pyvenv.cfg":
		return true
	}
	isState := strings.HasPrefix(base, ".") && (parent == "node_modules" || strings.HasPrefix(base, ".yarn-"))
	return isState || parent == ".pnpm" || parent == "bin" && strings.HasPrefix(base, "activate")
}

// redactInstallMetadata removes credentials from the copy of e at destination. It keeps the modification time,
// by which npm decides whether its metadata is current.
func redactInstallMetadata(e *Entry, destination string) error {
	if !isInstallMetadata(e.Path) {
		return nil
	}
	data, err := os.ReadFile(destination)
	if err != nil {
		return fmt.Errorf("redact %s: %w", e.Path, err)
	}
	// npm before version 7 adds the origin to the package's own manifest.
	if path.Base(e.Path) == "package.json" && !bytes.Contains(data, []byte(`"_resolved"`)) {
		return nil
	}
	redacted, found := credentials.Redact(data)
	if !found {
		return nil
	}
	if err := os.Remove(destination); err != nil {
		return fmt.Errorf("redact %s: %w", e.Path, err)
	}
	return createFile(destination, e.StatInfo, bytes.NewReader(redacted))
}

// sweepDependencies removes the dependency trees that no manifest refers to.
func (p Pool) sweepDependencies() error {
	if len(p.listNames(dependenciesDir)) == 0 {
		return nil
	}
	isReferenced := map[string]bool{}
	for m := range p.readManifests() {
		isReferenced[m.DependenciesKey] = true
	}
	_, err := p.sweep(dependenciesDir, func(key string) bool { return isReferenced[key] })
	return err
}
