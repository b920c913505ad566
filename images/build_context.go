package images

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// archivedDockerfile is the Dockerfile's name in the archive that is sent to the daemon.
	archivedDockerfile = ".cordon.Dockerfile"
	// matchAll is the pattern for a whole build context.
	matchAll = "*"
)

// buildContext is a directory without the paths that its .dockerignore or a ContextFilter excludes.
type buildContext struct {
	// dir has no symlinks. It is "" for an empty context.
	dir        string
	ignored    *patternmatcher.PatternMatcher
	isWithheld ContextFilter
}

// contextFile is a file, directory or symlink. name is relative to the context.
type contextFile struct {
	name string
	info fs.FileInfo
}

// contextSelection is the part of a build context that patterns match.
type contextSelection struct {
	patterns []string
	files    []contextFile
	// withheld are the names that patterns match and the ContextFilter excludes.
	withheld []string
}

func openBuildContext(spec *buildSpec, newFilter func() (ContextFilter, error)) (*buildContext, error) {
	if spec.contextDir == "" {
		return &buildContext{}, nil
	}
	dir, err := filepath.EvalSymlinks(spec.contextDir)
	if err != nil {
		return nil, fmt.Errorf("resolve the build context: %w", err)
	}
	patterns, err := readIgnorePatterns(spec.dockerfilePath, dir)
	if err != nil {
		return nil, err
	}
	// Each run writes results, which must not invalidate the image.
	ignored, err := patternmatcher.New(append(patterns, ".cordon/results", ".dockerignore"))
	if err != nil {
		return nil, newIgnoreFileError(dir, err)
	}
	isWithheld, err := newFilter()
	if err != nil {
		return nil, err
	}
	return &buildContext{dir: dir, ignored: ignored, isWithheld: isWithheld}, nil
}

// readIgnorePatterns reads the ignore file of the Dockerfile at dockerfilePath, or else that of contextDir.
func readIgnorePatterns(dockerfilePath, contextDir string) ([]string, error) {
	for _, path := range []string{dockerfilePath + ".dockerignore", filepath.Join(contextDir, ".dockerignore")} {
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		content, err := readTextFile(path, ".dockerignore")
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(strings.NewReader(content))
		if err != nil {
			return nil, newIgnoreFileError(contextDir, err)
		}
		return patterns, nil
	}
	return nil, nil
}

func newIgnoreFileError(dir string, err error) error {
	return api.NewInvalidArgumentError(
		fmt.Sprintf("cannot use the .dockerignore of %s: %v", dir, err), "Correct the pattern.")
}

// walkUnignored calls visit, in lexical order, for each file, directory and symlink that c.ignored does not match.
func (c *buildContext) walkUnignored(visit func(name string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return api.NewInvalidArgumentError("cannot read the build context: "+err.Error(), "Name that path in .dockerignore.")
		}
		name, _ := filepath.Rel(c.dir, path)
		if name == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil
		}
		isIgnored, err := c.ignored.MatchesOrParentMatches(name)
		isExceptionBelow := func(pattern *patternmatcher.Pattern) bool {
			return pattern.Exclusion() && mayMatchBelow(pattern.String(), name)
		}
		switch {
		case err != nil:
			return newIgnoreFileError(c.dir, err)
		case !isIgnored:
			return visit(name, entry)
		case entry.IsDir() && !slices.ContainsFunc(c.ignored.Patterns(), isExceptionBelow):
			return fs.SkipDir
		}
		return nil
	})
}

// mayMatchBelow reports whether pattern can match a path in dir, judging by its literal prefix.
func mayMatchBelow(pattern, dir string) bool {
	wildcardIndex := strings.IndexAny(pattern, `*?[\`)
	return strings.HasPrefix(pattern, dir+"/") || wildcardIndex >= 0 && strings.HasPrefix(dir+"/", pattern[:wildcardIndex])
}

// selectFiles returns the files that copying patterns can read.
func (c *buildContext) selectFiles(patterns []string) (contextSelection, error) {
	selection := contextSelection{patterns: patterns}
	if c.dir == "" || len(patterns) == 0 {
		return selection, nil
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return selection, fmt.Errorf("parse the COPY sources: %w", err)
	}
	followsSymlink := false
	err = c.walkUnignored(func(name string, entry fs.DirEntry) error {
		isMatch, err := matcher.MatchesOrParentMatches(name)
		if err != nil {
			return fmt.Errorf("match the COPY sources: %w", err)
		}
		hasMatchBelow := slices.ContainsFunc(patterns, func(pattern string) bool { return mayMatchBelow(pattern, name) })
		if entry.Type() == fs.ModeSymlink {
			isParentMatch, _ := matcher.MatchesOrParentMatches(filepath.Dir(name))
			followsSymlink = followsSymlink || hasMatchBelow || isMatch && !isParentMatch
		}
		switch {
		case !isMatch && hasMatchBelow:
			return nil
		case !isMatch:
			return skipEntry(entry)
		case c.isWithheld(filepath.Join(c.dir, name), entry):
			selection.withheld = append(selection.withheld, name)
			return skipEntry(entry)
		}
		info, err := entry.Info()
		selection.files = append(selection.files, contextFile{name: name, info: info})
		return err
	})
	// COPY follows a symlink that it names, to anywhere in the context.
	if followsSymlink && !slices.Equal(patterns, []string{matchAll}) {
		selection, err = c.selectFiles([]string{matchAll})
		selection.patterns = patterns
	}
	return selection, err
}

// skipEntry returns the result with which a walk continues after entry, without descending into it.
func skipEntry(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// computeContentDigest hashes the files in selection. It reads them only if their stat data has changed since the
// previous call with the same cache.
func (c *buildContext) computeContentDigest(cache cache, selection contextSelection) (string, error) {
	if len(selection.patterns) == 0 {
		return "", nil
	}
	statHash := sha256.New()
	for _, file := range selection.files {
		fmt.Fprintf(statHash, "%q %s\n", file.name, fsutil.FormatFingerprint(file.info))
	}
	statPrefix := fmt.Sprintf("%x ", statHash.Sum(nil))
	digestPath := cache.getPath(contextDigestsDir, computeDigest(append(slices.Clip(selection.patterns), c.dir)...))
	stored, _ := os.ReadFile(digestPath)
	if digest, isCurrent := strings.CutPrefix(string(stored), statPrefix); isCurrent {
		return digest, nil
	}
	contentHash := sha256.New()
	for _, file := range selection.files {
		header, err := c.newHeader(file)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(contentHash, "%q %c %o %d %q\n", header.Name, header.Typeflag, header.Mode, header.Size, header.Linkname)
		if err := c.copyContent(contentHash, file); err != nil {
			return "", err
		}
	}
	digest := fmt.Sprintf("%x", contentHash.Sum(nil))
	if err := os.MkdirAll(filepath.Dir(digestPath), 0o700); err != nil {
		return "", fmt.Errorf("create the image cache: %w", err)
	}
	return digest, fsutil.WriteFileAtomic(digestPath, []byte(statPrefix+digest))
}

func (c *buildContext) newHeader(file contextFile) (*tar.Header, error) {
	header := &tar.Header{Name: file.name, Mode: int64(file.info.Mode().Perm()), ModTime: file.info.ModTime()}
	var err error
	switch {
	case file.info.IsDir():
		header.Typeflag = tar.TypeDir
	case file.info.Mode().IsRegular():
		header.Typeflag = tar.TypeReg
		header.Size = file.info.Size()
	default:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(filepath.Join(c.dir, file.name))
	}
	return header, err
}

func (c *buildContext) copyContent(w io.Writer, file contextFile) error {
	if !file.info.Mode().IsRegular() {
		return nil
	}
	return copyFile(w, filepath.Join(c.dir, file.name))
}

// writeArchive writes the whole context as a tar archive, with the text dockerfile as archivedDockerfile.
func (c *buildContext) writeArchive(w io.Writer, dockerfile string) error {
	selection, err := c.selectFiles([]string{matchAll})
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, file := range selection.files {
		header, err := c.newHeader(file)
		if err != nil {
			return err
		}
		if err := errors.Join(archive.WriteHeader(header), c.copyContent(archive, file)); err != nil {
			return fmt.Errorf("archive %s: %w", file.name, err)
		}
	}
	// The daemon removes the two files that this .dockerignore names after it has read them.
	return errors.Join(
		archiveBytes(archive, ".dockerignore", []byte(".dockerignore\n"+archivedDockerfile+"\n")),
		archiveBytes(archive, archivedDockerfile, []byte(dockerfile)),
		archive.Close())
}
