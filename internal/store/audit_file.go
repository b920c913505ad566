package store

import (
	"errors"
	"io/fs"
	"os"
)

const (
	// maxUnwrittenBytes bounds the events that wait in memory while the audit file cannot be written.
	maxUnwrittenBytes = 4 << 20

	// The file's mode tells recovery whether events were unwritten when the supervisor died. Unlike a marker file,
	// a change of mode needs no disk space.
	completeAuditMode   fs.FileMode = 0o600
	incompleteAuditMode fs.FileMode = 0o700
)

var errEventsLost = errors.New("some events could not be written")

// auditFile appends lines to a file. It retries a failed write with the next line and in Close.
type auditFile struct {
	path string
	file *os.File // opened by the first write

	unwritten []byte
	// writeError is the latest failure, while unwritten is not empty.
	writeError error
	// lossError is set for good once an event has been dropped.
	lossError error
}

// Write never fails: Close reports lines that did not reach the file.
func (a *auditFile) Write(line []byte) (int, error) {
	if len(a.unwritten) < maxUnwrittenBytes {
		a.unwritten = append(a.unwritten, line...)
	} else if a.lossError == nil {
		a.lossError = a.writeError
	}
	a.flush()
	return len(line), nil
}

func (a *auditFile) flush() {
	if a.file == nil {
		a.writeError = a.open()
		if a.writeError != nil {
			return
		}
	}
	count, err := a.file.Write(a.unwritten)
	a.unwritten = a.unwritten[count:]
	if err != nil && a.writeError == nil {
		_ = a.file.Chmod(incompleteAuditMode)
	} else if err == nil && a.writeError != nil && a.lossError == nil {
		_ = a.file.Chmod(completeAuditMode)
	}
	a.writeError = err
}

func (a *auditFile) open() error {
	file, err := os.OpenFile(a.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, completeAuditMode)
	if err != nil {
		return err
	}
	a.file = file
	// Terminate a line that a crash cut short, so that it does not corrupt the next event.
	var lastByte [1]byte
	if info, err := a.file.Stat(); err == nil && info.Size() > 0 {
		if _, err := a.file.ReadAt(lastByte[:], info.Size()-1); err == nil && lastByte[0] != '\n' {
			a.unwritten = append([]byte{'\n'}, a.unwritten...)
		}
	}
	return nil
}

// inheritLoss makes Close fail if an earlier process left events unwritten.
func (a *auditFile) inheritLoss() {
	// Some file systems report every file as 0777, so the mode must match exactly.
	if info, err := os.Stat(a.path); err == nil && info.Mode() == incompleteAuditMode {
		a.lossError = errEventsLost
	}
}

// Close returns an error if the file lacks any event.
func (a *auditFile) Close() error {
	if len(a.unwritten) > 0 {
		a.flush()
	}
	err := a.lossError
	if err == nil {
		err = a.writeError
	}
	if a.file != nil {
		err = errors.Join(err, a.file.Close())
		a.file = nil
	}
	return err
}
