package collect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/changeset"
	"github.com/cordon/cordon/internal/textutil"
)

const (
	maxReflogSize         = 16 << 20
	maxStashCount         = 1000
	maxStashMessageLength = 500
)

type reflogEntry struct{ oldID, newID, message string }

// readReflog parses the reflog of ref, oldest entry first.
func (g *gitImporter) readReflog(ctx context.Context, ref string) (entries []reflogEntry, err error) {
	if !g.entries.hasFile["logs/"+ref] {
		return nil, nil
	}
	data, err := g.collector.readLayerFile(ctx, ".git/logs/"+ref, maxReflogSize)
	for line := range strings.Lines(string(data)) {
		header, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if fields := strings.SplitN(header, " ", 3); len(fields) == 3 {
			entries = append(entries, reflogEntry{oldID: fields[0], newID: fields[1], message: message})
		}
	}
	return entries, err
}

// readStashes returns the stash list, oldest first. A sandbox starts with an empty one.
func (g *gitImporter) readStashes(ctx context.Context, refs map[string]string) ([]changeset.Stash, error) {
	newest, exists := refs[changeset.StashRef]
	if !exists {
		return nil, nil
	}
	entries, err := g.readReflog(ctx, changeset.StashRef)
	if err != nil {
		return nil, err
	}
	var stashes []changeset.Stash
	isListed := map[string]bool{}
	for _, entry := range append(entries, reflogEntry{newID: newest}) {
		if !isListed[entry.newID] && isValidID(entry.newID, g.format) {
			isListed[entry.newID] = true
			stashes = append(stashes,
				changeset.Stash{Commit: changeset.ID(entry.newID), Message: sanitizeMessage(entry.message)})
		}
	}
	if excess := len(stashes) - maxStashCount; excess > 0 {
		g.collector.reportLeftOut(".git/"+changeset.StashRef,
			fmt.Sprintf("the oldest %d stashes exceed the limit of %d", excess, maxStashCount), "")
		stashes = slices.Delete(stashes, 0, excess)
	}
	return stashes, nil
}

// sanitizeMessage returns a stash message as one non-empty line of valid UTF-8.
func sanitizeMessage(message string) string {
	if strings.TrimSpace(message) == "" {
		return "Stash of a Cordon run"
	}
	return textutil.Truncate(textutil.EscapeLine(strings.ToValidUTF8(message, "?")), maxStashMessageLength)
}
