package changeset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/git"
)

// ErrNoObject reports that an object ID is not in the repository.
var ErrNoObject = errors.New("no such object")

// Reader reads objects sequentially through one `git cat-file` process, which starts on first use.
type Reader struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	unread io.LimitedReader
}

// NewReader returns a reader of the store's objects, which must be closed.
func (s *ObjectStore) NewReader(ctx context.Context) (*Reader, error) {
	repo, err := s.Repo(ctx)
	return NewReader(ctx, repo), err
}

// NewReader returns a reader of the objects in repo, which must be closed.
func NewReader(ctx context.Context, repo git.Repo) *Reader {
	return &Reader{cmd: repo.Command(ctx, "cat-file", "--batch")}
}

func (r *Reader) startProcess() (err error) {
	r.stdin, err = r.cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := r.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	r.stdout = bufio.NewReaderSize(output, 64<<10)
	return r.cmd.Start()
}

// Open returns the content and size of the object id. content is valid until the next call.
func (r *Reader) Open(id ID) (content io.Reader, size int64, err error) {
	if r.stdout == nil {
		if err := r.startProcess(); err != nil {
			return nil, 0, fmt.Errorf("start git cat-file: %w", err)
		}
	}
	if r.unread.R != nil {
		r.unread.N++ // the line break after the content
		if _, err := io.Copy(io.Discard, &r.unread); err != nil {
			return nil, 0, err
		}
		r.unread.R = nil
	}
	if _, err := io.WriteString(r.stdin, string(id)+"\n"); err != nil {
		return nil, 0, fmt.Errorf("request object %s: %w", id, err)
	}
	line, err := r.stdout.ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // git has exited; a streaming caller must not treat that as the end of its input
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read object %s: %w", id, err)
	}
	header := strings.Fields(line)
	if len(header) != 3 {
		return nil, 0, fmt.Errorf("%w: %s", ErrNoObject, id)
	}
	size, err = strconv.ParseInt(header[2], 10, 64)
	if err != nil {
		return nil, 0, fmt.Errorf("parse size of object %s: %w", id, err)
	}
	r.unread = io.LimitedReader{R: r.stdout, N: size}
	return exactReader{&r.unread}, size, nil
}

// exactReader returns io.ErrUnexpectedEOF if its input ends early, as when git is killed.
type exactReader struct{ remaining *io.LimitedReader }

func (r exactReader) Read(p []byte) (int, error) {
	n, err := r.remaining.Read(p)
	if errors.Is(err, io.EOF) && r.remaining.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// ReadAll returns the content of the object id, which must be small enough to load into memory.
func (r *Reader) ReadAll(id ID) ([]byte, error) {
	content, _, err := r.Open(id)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

// Close terminates the git process.
func (r *Reader) Close() {
	if r.cmd.Process != nil {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
	}
}
