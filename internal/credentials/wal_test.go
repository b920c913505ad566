package credentials

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestSQLiteReadsAllTransactionsOfARedactedWriteAheadLog(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	runSQLite := func(statements string) string {
		// os._exit skips the checkpoint that would empty the log.
		command := exec.Command(testkit.RequireProgram(t, "python3"), "-uc",
			"import os, sqlite3\ndb = sqlite3.connect('db', isolation_level=None)\n"+statements+"\nos._exit(0)")
		command.Dir = directory
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("python3: %v: %s", err, output)
		}
		return strings.TrimSpace(string(output))
	}
	runSQLite(`db.executescript("""PRAGMA journal_mode=WAL; CREATE TABLE t(url);
		INSERT INTO t VALUES('http://al:pw@h/'); INSERT INTO t VALUES('later')""")`)
	path := filepath.Join(directory, "db-wal")
	log, err := os.ReadFile(path)
	testkit.Must(t, err)
	redacted, _ := Redact(log)
	testkit.Must(t, os.WriteFile(path, redacted, 0o600))

	const expected = "http://xxxxx@h/ later"
	if rows := runSQLite(`print(*(url for url, in db.execute("SELECT url FROM t")))`); rows != expected {
		t.Errorf("rows = %q, expected %q", rows, expected)
	}
}
