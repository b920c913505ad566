package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/internal/workspace/snapshot"
)

// userAttributesPath is the copy of the user's global attributes file in a snapshot.
const userAttributesPath = ".git/info/user-attributes"

// configEntry is one variable of git's configuration.
type configEntry struct{ section, subsection, name, value string }

// parseConfigEntry parses a record of `git config --list -z`.
func parseConfigEntry(record string) (entry configEntry, ok bool) {
	key, value, hasValue := strings.Cut(record, "\n")
	if !hasValue {
		value = "true"
	}
	firstDot, lastDot := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if firstDot <= 0 {
		return configEntry{}, false
	}
	return configEntry{key[:firstDot], key[min(firstDot+1, lastDot):lastDot], key[lastDot+1:], value}, true
}

// keyPattern returns the key, with * in place of a subsection.
func (e configEntry) keyPattern() string {
	if e.subsection != "" {
		return e.section + ".*." + e.name
	}
	return e.section + "." + e.name
}

// config lists entries in the order in which git reads them.
type config []configEntry

// get returns the value of the last entry that has keyPattern, or "".
func (c config) get(keyPattern string) string {
	for _, entry := range slices.Backward(c) {
		if entry.keyPattern() == keyPattern {
			return entry.value
		}
	}
	return ""
}

// set appends entry, and removes the earlier values of its key unless that is multi-valued.
// `git config KEY VALUE` refuses to change a key that has several values.
func (c config) set(entry configEntry) config {
	if !slices.Contains([]string{"remote.*.url", "remote.*.fetch", "branch.*.merge"}, entry.keyPattern()) {
		c = slices.DeleteFunc(c, func(other configEntry) bool {
			return other.section == entry.section && other.subsection == entry.subsection && other.name == entry.name
		})
	}
	return append(c, entry)
}

func (c config) isPartialClone() bool {
	return c.get("extensions.partialclone") != "" || c.get("remote.*.promisor") == "true"
}

// listFilterDrivers returns the names of the filter drivers that have a command.
func (c config) listFilterDrivers() (drivers []string) {
	for _, entry := range c {
		isCommand := entry.section == "filter" && entry.name != "required" && entry.value != ""
		if isCommand && !slices.Contains(drivers, entry.subsection) {
			drivers = append(drivers, entry.subsection)
		}
	}
	return drivers
}

// encode returns c in the syntax of a configuration file.
func (c config) encode() []byte {
	var file bytes.Buffer
	previousHeader := ""
	for _, entry := range c {
		header := entry.section
		if entry.subsection != "" {
			header += " " + quote(entry.subsection)
		}
		if header != previousHeader {
			fmt.Fprintf(&file, "[%s]\n", header)
		}
		fmt.Fprintf(&file, "\t%s = %s\n", entry.name, quote(entry.value))
		previousHeader = header
	}
	return file.Bytes()
}

// readConfig reads the host's effective configuration, and watches the files that define it.
func (b *builder) readConfig(ctx context.Context) error {
	readTime := time.Now()
	output, err := b.host.Output(ctx, nil, "config", "--list", "-z", "--show-origin")
	if err != nil {
		return err
	}
	for originAndRecord := range slices.Chunk(git.SplitNUL(output), 2) {
		path, isFile := strings.CutPrefix(originAndRecord[0], "file:")
		if !isFile {
			continue
		}
		path = resolvePath(b.request.Root, path)
		if !b.isWatched[path] {
			b.isWatched[path] = true
			b.result.Watches = append(b.result.Watches, snapshot.NewWatchAfterRead(path, readTime))
		}
		if entry, ok := parseConfigEntry(originAndRecord[1]); ok {
			b.config = append(b.config, entry)
		}
	}
	return nil
}

func (b *builder) getExcludesPath() string { return b.getConfiguredPath("core.excludesfile", "ignore") }

func (b *builder) getAttributesPath() string {
	return b.getConfiguredPath("core.attributesfile", "attributes")
}

// getConfiguredPath returns the path that key is set to, or else that of defaultName in the XDG directory.
func (b *builder) getConfiguredPath(key, defaultName string) string {
	path := b.config.get(key)
	if path == "" {
		return getXDGPath(defaultName)
	}
	if relative, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + relative
	}
	return resolvePath(b.request.Root, path)
}

// buildSandboxConfig returns Cordon's defaults, overridden by the host's entries that are on the allowlist.
func (b *builder) buildSandboxConfig() config {
	formatVersion := "0"
	if b.format == changeset.SHA256 || b.config.get("extensions.partialclone") != "" {
		formatVersion = "1"
	}
	result := config{
		{"core", "", "repositoryformatversion", formatVersion},
		{"core", "", "logallrefupdates", "true"},
		// The copied files differ from the index only in inode, owner and ctime. If git
		// compared those, the first `git status` would be 14× slower.
		{"core", "", "checkstat", "minimal"},
		{"core", "", "trustctime", "false"},
		{"core", "", "untrackedcache", "false"},
		{"core", "", "attributesfile", userAttributesPath},
		// Repacking would copy the whole history into the run's layer.
		{"gc", "", "auto", "0"},
		{"maintenance", "", "auto", "false"},
		{"user", "", "name", "Cordon"},
		{"user", "", "email", "cordon@localhost"},
	}
	if len(b.result.Git.Filters) > 0 {
		result = append(result, configEntry{"sparse", "", "expectfilesoutsideofpatterns", "true"})
	}
	for _, entry := range b.config {
		switch entry.keyPattern() {
		case "remote.*.url", "branch.*.remote":
			entry.value = stripCredentials(entry.value)
		case "branch.*.merge", "remote.*.fetch", "remote.*.promisor", "remote.*.partialclonefilter",
			"user.name", "user.email", "init.defaultbranch", "extensions.objectformat", "extensions.partialclone",
			"core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.symlinks", "core.ignorecase",
			"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse":
		default:
			continue
		}
		hasCredentialInName := entry.subsection != stripCredentials(entry.subsection) // a remote's name can be a URL
		isStaleUpstream := entry.section == "branch" && b.result.Git.SyntheticCommit != ""
		if !hasCredentialInName && !isStaleUpstream {
			result = result.set(entry)
		}
	}
	return result
}

// stripCredentials returns a remote's address without its password, query and fragment, or "" if it cannot
// be parsed. It keeps the user name only for SSH, because over HTTP that is often a token.
func stripCredentials(address string) string {
	if !strings.Contains(address, "://") && !strings.Contains(address, "::") {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" {
		return ""
	}
	if parsed.User != nil && parsed.Scheme == "ssh" {
		parsed.User = url.User(parsed.User.Username())
	} else {
		parsed.User = nil
	}
	parsed.RawQuery, parsed.Fragment = "", ""
	return parsed.String()
}
