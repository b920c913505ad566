package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Ref is a branch, tag or other reference.
type Ref struct {
	// Name is the full name, such as refs/heads/main, and ID the object that it resolves to.
	Name, ID string
	// Target is the name that a symbolic ref points to. It is empty for other refs.
	Target string
	// WorkTree is the work tree in which a branch is checked out, if any.
	WorkTree string
}

// Head is the state of HEAD. Branch is empty if HEAD is detached, and Commit is empty if Branch is unborn.
type Head struct{ Branch, Commit string }

// ReadRefs returns HEAD and the refs under prefixes, sorted by name. prefixes must cover refs/heads.
// It starts one process, or up to three if HEAD is detached or unborn.
func (r Repo) ReadRefs(ctx context.Context, prefixes ...string) ([]Ref, Head, error) {
	const (
		format     = "--format=%(HEAD)%00%(refname)%00%(objectname)%00%(symref)%00%(worktreepath)%00"
		fieldCount = 5
	)
	output, err := r.Output(ctx, nil, append([]string{"for-each-ref", format}, prefixes...)...)
	if err != nil {
		return nil, Head{}, err
	}
	var refs []Ref
	var head Head
	for fields := range slices.Chunk(strings.Split(string(output), "\x00"), fieldCount) {
		if len(fields) < fieldCount {
			break // the newline after the last record
		}
		ref := Ref{Name: fields[1], ID: fields[2], Target: fields[3], WorkTree: fields[4]}
		refs = append(refs, ref)
		if strings.HasSuffix(fields[0], "*") {
			head = Head{Branch: ref.Name, Commit: ref.ID}
		}
	}
	if head.Branch == "" {
		head, err = r.readDetachedOrUnbornHead(ctx)
	}
	return refs, head, err
}

func (r Repo) readDetachedOrUnbornHead(ctx context.Context) (Head, error) {
	branch, err := r.OutputText(ctx, "symbolic-ref", "--quiet", "HEAD")
	if !ExitedWith(err, 1) {
		return Head{Branch: branch}, err
	}
	commit, err := r.OutputText(ctx, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return Head{}, fmt.Errorf("resolve detached HEAD: %w", err)
	}
	return Head{Commit: commit}, nil
}
