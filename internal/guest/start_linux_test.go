package guest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/wire"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	requireNoError(t, os.WriteFile(path, []byte(content), mode))
}

func TestLookPath(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir+"/bin/tool", "", 0o755)
	writeFile(t, dir+"/data/tool", "", 0o644)
	writeFile(t, dir+"/dirs/tool/file", "", 0o644)
	for _, test := range []struct {
		name, searchPath, expected string
		err                        error
	}{
		{"tool", dir + "/bin", dir + "/bin/tool", nil},
		{"tool", "missing:dirs:data:bin", dir + "/bin/tool", nil},
		{"bin/tool", "data", dir + "/bin/tool", nil},
		{"tool", "data", "", wire.ErrNotExecutable},
		{"./bin", "bin", "", wire.ErrNotExecutable},
		{"tool", "dirs", "", wire.ErrNotFound},
		{"./tool", "bin", "", wire.ErrNotFound},
	} {
		actual, err := lookPath(test.name, dir, []string{"PATH=" + test.searchPath})
		if actual != test.expected || !errors.Is(err, test.err) {
			t.Errorf("%+v: got %q, %v", test, actual, err)
		}
	}
}

func TestMergeImageEnv(t *testing.T) {
	for _, test := range []struct{ name, env, imageEnv, expected string }{
		{"new variable", "AB=1", "A=2", "AB=1 A=2"},
		{"the command's value wins", "A=1", "A=2", "A=1"},
		{"default PATH", "PATH=/tools:" + defaultPath, "PATH=/go/bin", "PATH=/tools:/go/bin"},
		{"custom PATH", "PATH=/tools", "PATH=/go/bin", "PATH=/tools"},
		{"excluded variables", "", "KUBERNETES_PORT=1 PWD=/ GOPATH=/go", ""},
	} {
		actual := mergeImageEnv(strings.Fields(test.env), strings.Fields(test.imageEnv))
		if !slices.Equal(actual, strings.Fields(test.expected)) {
			t.Errorf("%s: got %q, expected %q", test.name, actual, test.expected)
		}
	}
}

func TestCommandFilterMatchesEquivalentCommands(t *testing.T) {
	dir := t.TempDir()
	programs := map[string]string{"git": "", "other": "", "ld-linux.so.2": "", "script": "#!/bin/git push\n"}
	for name, content := range programs {
		writeFile(t, dir+"/"+name, content, 0o755)
	}
	requireNoError(t, os.Symlink("git", dir+"/alias"))
	filter := commandFilter{rules: []wire.DeniedCommand{{Pattern: "git push"}}}
	for _, test := range []struct {
		program, args string
		isDenied      bool
	}{
		{"git", "git push", true},
		{"git", "renamed push", true},
		{"other", "git push", true},
		{"alias", "alias push", true},
		{"script", "script", true},
		{"ld-linux.so.2", "ld-linux.so.2 /bin/git push", true},
		{"git", "git status", false},
		{"other", "other git push", false},
		{"git", "", false},
	} {
		if rule, _ := filter.findRule(dir+"/"+test.program, strings.Fields(test.args)); (rule != nil) != test.isDenied {
			t.Errorf("%+v: got rule %v", test, rule)
		}
	}
}

func TestCommandFilterReportsPathSearchOnce(t *testing.T) {
	var filter commandFilter
	for _, test := range []struct {
		denial      denial
		isDuplicate bool
	}{
		{denial{1, "/usr/bin/git", "git push"}, false},
		{denial{1, "/bin/git", "git push"}, true},
		{denial{1, "/bin/git", "git push"}, false},
		{denial{2, "/usr/bin/git", "git push"}, false},
	} {
		if actual := filter.recordDenial(test.denial); actual != test.isDuplicate {
			t.Errorf("%+v: got %t", test, actual)
		}
	}
}

func TestOutputIsDrainedWhileChildDescriptorsAreOpen(t *testing.T) {
	for name, terminal := range map[string]*wire.TerminalSize{"pipes": nil, "terminal": {Rows: 24, Cols: 80}} {
		t.Run(name, func(t *testing.T) {
			var output bytes.Buffer
			streams, err := newProcessIO(wire.Command{Terminal: terminal}, wire.Stdio{Out: &output, Err: &output})
			requireNoError(t, err)
			defer streams.closeChildFDs()
			streams.startCopying()
			for i, data := range []string{"stdout ", "stderr"} {
				_, err := unix.Write(int(streams.childFDs[unix.Stdout+i]), []byte(data))
				requireNoError(t, err)
			}
			streams.drainAndClose()
			if output.String() != "stdout stderr" {
				t.Errorf("got %q, expected both writes in order", &output)
			}
		})
	}
}
