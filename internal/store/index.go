package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/sandbox/api"
)

// indexFile holds one row for each run, so that listing and finding runs read one file however many runs there are.
// The records are authoritative, and missing rows are rebuilt from them. An open indexFile is locked exclusively.
type indexFile struct{ *os.File }

func (s *Store) openIndex() (indexFile, error) {
	file, err := os.OpenFile(filepath.Join(s.dir, "index"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return indexFile{}, err
	}
	if err := fsutil.Relock(file, fsutil.Exclusive); err != nil {
		return indexFile{}, errors.Join(err, file.Close())
	}
	return indexFile{file}, nil
}

func (index indexFile) countRows() (int, error) {
	info, err := index.Stat()
	if err != nil {
		return 0, err
	}
	return int(info.Size() / rowSize), nil
}

func (index indexFile) writeRow(row api.RunSummary) error {
	_, err := index.WriteAt(encodeRow(row), int64(row.ID-1)*rowSize)
	return err
}

// visitRows visits the first count rows, a block at a time to keep memory small.
func (index indexFile) visitRows(count int, visit func(api.RunSummary)) error {
	const blockRows = 64
	buffer := make([]byte, min(count, blockRows)*rowSize)
	for first := 0; first < count; first += blockRows {
		size := min(count-first, blockRows) * rowSize
		if _, err := index.ReadAt(buffer[:size], int64(first)*rowSize); err != nil {
			return err
		}
		block := string(buffer[:size])
		for i := 0; i*rowSize < size; i++ {
			if row, ok := decodeRow(first+i+1, block[i*rowSize:][:rowSize]); ok {
				visit(row)
			}
		}
	}
	return nil
}

// repairIndex adds the rows that are missing after a crash or the loss of the index, and returns the highest run ID.
func (s *Store) repairIndex(index indexFile) (int, error) {
	count, err := index.countRows()
	if err != nil {
		return 0, err
	}
	if _, err := os.Stat(s.Dir(count + 1)); count > 0 && err != nil {
		return count, nil
	}
	entries, err := os.ReadDir(filepath.Join(s.dir, "runs"))
	last := count
	for _, entry := range entries {
		if id, _ := strconv.Atoi(entry.Name()); id > count {
			last = max(last, id)
			row := api.RunSummary{ID: id}
			if record, loadErr := s.Load(id); loadErr == nil {
				row = record.Summarize()
			} else if !errors.Is(loadErr, fs.ErrNotExist) {
				row = newUnreadableRow(id)
			}
			err = errors.Join(err, index.writeRow(row))
		}
	}
	return last, err
}

// Each visits every run's row, oldest first. visit must not use the store.
func (s *Store) Each(visit func(api.RunSummary)) error {
	index, err := s.openIndex()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer index.Close()
	count, err := s.repairIndex(index)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return index.visitRows(count, visit)
}

func (s *Store) writeRow(row api.RunSummary) error {
	index, err := s.openIndex()
	if err != nil {
		return err
	}
	return errors.Join(index.writeRow(row), index.Close())
}

// Create stores record under the next number, and returns it locked. If engineName is not empty, it also reserves
// the entry of the first task sandbox on that engine, which saves a write when that sandbox starts.
func (s *Store) Create(record *Record, engineName string) (*Run, error) {
	if err := s.createDirectories(); err != nil {
		return nil, err
	}
	s.createReserve()
	index, err := s.openIndex()
	if err != nil {
		return nil, err
	}
	defer index.Close()
	count, err := s.repairIndex(index)
	if err != nil {
		return nil, fmt.Errorf("read the index of runs: %w", err)
	}
	if err := index.checkNameFree(count, record.Result.Name); err != nil {
		return nil, err
	}
	record.Format = currentFormat
	record.Result.ID = s.findFreeID(count, record.Request.ResultDir)
	// repairIndex looks for a run's directory only directly after the last row, so skipped IDs get blank rows.
	for id := count + 1; id < record.Result.ID; id++ {
		if err := index.writeRow(api.RunSummary{ID: id}); err != nil {
			return nil, err
		}
	}
	dir := s.Dir(record.Result.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	run := &Run{Record: record, store: s}
	if engineName != "" {
		run.reserved = run.newSandbox(engineName, RoleTask)
		record.Sandboxes = []*Sandbox{run.reserved}
	}
	if err := run.lockAndWrite(index); err != nil {
		run.Release()
		return nil, errors.Join(fmt.Errorf("store run %d: %w", record.Result.ID, err), os.RemoveAll(dir))
	}
	return run, nil
}

// lockAndWrite locks a new run, and writes its record and its row in index.
func (r *Run) lockAndWrite(index indexFile) error {
	lock, err := fsutil.Lock(r.Path(""), fsutil.Exclusive)
	if err != nil {
		return err
	}
	r.lock = lock
	if err := r.writeRecord(); err != nil {
		return err
	}
	return index.writeRow(r.Summarize())
}

// checkNameFree fails if a live run is called name. The name of an ended run can be reused, and then means the
// newer run.
func (index indexFile) checkNameFree(count int, name string) error {
	if name == "" {
		return nil
	}
	var conflictErr error
	err := index.visitRows(count, func(row api.RunSummary) {
		if strings.EqualFold(row.Name, name) && !row.State.Ended() {
			conflictErr = api.NewInvalidArgumentError(fmt.Sprintf("run %d is named %q and has not ended", row.ID, row.Name),
				fmt.Sprintf("Choose another name, or end it with `cordon stop %d`.", row.ID))
		}
	})
	return errors.Join(err, conflictErr)
}

// Delete removes run id without reading its record.
func (s *Store) Delete(id int) error { return s.delete(id, false) }

// delete removes run id. With freeNumber, the next run gets its ID if that is the highest.
func (s *Store) delete(id int, freeNumber bool) error {
	index, err := s.openIndex()
	if err != nil {
		return err
	}
	defer index.Close()
	count, err := index.countRows()
	if err != nil {
		return err
	}
	if err := fsutil.RemoveAll(s.Dir(id)); err != nil {
		return fmt.Errorf("delete run %d: %w", id, err)
	}
	if freeNumber && id == count {
		return index.Truncate(int64(id-1) * rowSize)
	}
	return index.writeRow(api.RunSummary{ID: id})
}
