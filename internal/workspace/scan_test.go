package workspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/workspace"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// filesFunction defines the shell function `files PATH...`, which creates files with their directories.
const filesFunction = `files() { for f; do mkdir -p "$(dirname "$f")"; echo "$f" > "$f"; done; }; `

func TestScanSelectsFiles(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		setUp    string
		options  workspace.Options
		expected string
	}{
		"ignored files stay out, unless tracked": {
			setUp:    `printf '.env\nout/\n' > .gitignore; files .env out/a out/kept new; git add -f out/kept; mkfifo pipe`,
			expected: ".gitignore README.md new out/kept",
		},
		"ignore file with a BOM and CRLF": {
			setUp:    `printf '\357\273\277.env\r\n\r\nout/\r\n' > .gitignore; files .env out/a`,
			expected: ".gitignore README.md",
		},
		"plain directory": {
			setUp:    `rm -rf .git; echo .env > .gitignore; files .env sub/.env sub/a`,
			expected: ".gitignore README.md sub/a",
		},
		"nested repository has its own rules": {
			setUp:    `git init -q in; echo key > in/.git/info/exclude; files in/key in/a key`,
			expected: "README.md in/a key",
		},
		"instructions go in, agents' settings do not": {
			setUp: `printf '.claude\nCLAUDE.local.md\n' > .git/info/exclude
				files CLAUDE.local.md .claude/skills/a/SKILL.md .claude/settings.local.json`,
			expected: ".claude/skills/a/SKILL.md CLAUDE.local.md README.md",
		},
		"hide beats include": {
			setUp: `echo conf > .git/info/exclude; files conf/a.env conf/b.env conf/other state/x`,
			options: workspace.Options{Files: policy.Files{
				Include: newPatterns("**/*.env"), Hide: newPatterns("conf/b.env", "state"),
			}},
			expected: "README.md conf/a.env",
		},
		"a directory that ignores itself keeps doing so": {
			setUp:    `files .pytest_cache/v/last; echo '*' > .pytest_cache/.gitignore`,
			expected: ".pytest_cache/.gitignore README.md",
		},
		"dependencies go in, build output does not": {
			setUp: `printf 'node_modules/\nvenv\ntarget\n' > .git/info/exclude
				files web/node_modules/a/i.js web/node_modules/.cache/x target/x venv/not-python .venv/pyvenv.cfg
				echo '*' > .venv/.gitignore`,
			options:  workspace.Options{Dependencies: true},
			expected: ".venv/.gitignore .venv/pyvenv.cfg README.md web/node_modules/a/i.js",
		},
		"dependencies stay out of other images": {
			setUp: `echo node_modules > .git/info/exclude; files node_modules/a/i.js .venv/pyvenv.cfg
				echo '*' > .venv/.gitignore`,
			expected: "README.md",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertPaths(t, newFixture(t, filesFunction+test.setUp).readSnapshot(test.options), test.expected)
		})
	}
}

func TestNewIgnoreRulesApplyAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, filesFunction+"files a b c; touch .gitignore")
	assertPaths(t, f.readSnapshot(workspace.Options{}), ".gitignore README.md a b c")
	f.Sh("echo a > .gitignore")
	assertPaths(t, f.readSnapshot(workspace.Options{}), ".gitignore README.md b c")
	f.Sh("echo b > .git/info/exclude")
	assertPaths(t, f.readSnapshot(workspace.Options{}), ".gitignore README.md c")
	f.Sh("echo c > ../excluded; git config core.excludesFile \"$PWD/../excluded\"; git add -f a")
	assertPaths(t, f.readSnapshot(workspace.Options{}), ".gitignore README.md a")
}

func TestStateDirectoryInTheWorkTreeIsExcluded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, filesFunction+"files state/runs/log")
	assertPaths(t, f.readSnapshot(workspace.Options{}), "README.md state/runs/log")
	assertPaths(t, f.readSnapshot(workspace.Options{StateDirs: []string{f.Repo + "/state"}}), "README.md")
}

func TestDependenciesAreCopiedOncePerInstall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, filesFunction+"echo node_modules > .gitignore; files node_modules/a/i.js")
	options := workspace.Options{Dependencies: true}
	first := f.mustPrepare(options)
	f.Sh(filesFunction + "files new node_modules/.cache/x")
	second := f.mustPrepare(options)
	if second.LowerDirs[0] == first.LowerDirs[0] || second.LowerDirs[1] != first.LowerDirs[1] {
		t.Errorf("expected a new snapshot on the same dependencies, got %v and then %v", first.LowerDirs, second.LowerDirs)
	}
	f.Sh(filesFunction + "files node_modules/b/i.js")
	assertPaths(t, readTree(t, f.mustPrepare(options).LowerDirs[1].Dir), "node_modules/a/i.js node_modules/b/i.js")
	assertPaths(t, readTree(t, first.LowerDirs[1].Dir), "node_modules/a/i.js")
}

func TestSymlinksDoNotExposeOtherDirectories(t *testing.T) {
	t.Parallel()
	f := newFixture(t, filesFunction+`echo .env > .git/info/exclude; files .env pyvenv.cfg ../other/node_modules/private.js
		ln -s . .venv; ln -s ../other/node_modules node_modules
		git config filter.some.clean cat; ln -s /dev/zero .gitattributes`)
	options := workspace.Options{Dependencies: true}
	assertPaths(t, f.readSnapshot(options), ".gitattributes .venv README.md node_modules pyvenv.cfg")

	// The one link that is followed: to the same directory of the main work tree.
	f.Sh(filesFunction + "rm node_modules; files node_modules/a.js; git worktree add -q ../linked")
	f.Sh("ln -s ../repo/node_modules ../linked")
	f.Workspace = workspace.Open(f.Root+"/linked", f.Root+"/linked-state")
	assertPaths(t, f.readSnapshot(options), "README.md node_modules/a.js")
}

func TestReadOnlyNamesTheTopmostPaths(t *testing.T) {
	t.Parallel()
	f := newFixture(t, filesFunction+"files ci/a ci/b/c src/x.lock src/x.go")
	active := f.mustPrepare(workspace.Options{Files: policy.Files{ReadOnly: newPatterns("ci", "**/*.lock", "absent")}})
	if expected := []string{"ci", "src/x.lock"}; !slices.Equal(active.ReadOnly, expected) {
		t.Errorf("got %q, expected %q", active.ReadOnly, expected)
	}
}

func TestBrokenRepositoryIsExplained(t *testing.T) {
	t.Parallel()
	_, err := newFixture(t, "echo garbage > .git/index").prepareSnapshot(workspace.Options{})
	if api.ExitCode(err) != 3 || !strings.Contains(err.Error(), "git cannot read the repository") {
		t.Errorf("got %v", err)
	}
}

func TestLocate(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	for _, dir := range []string{"home/.git", "home/plain", "home/repo/.git", "home/repo/sub"} {
		testkit.Must(t, os.MkdirAll(root+"/"+dir, 0o700))
		if strings.HasSuffix(dir, ".git") {
			testkit.Must(t, os.WriteFile(root+"/"+dir+"/HEAD", nil, 0o600))
		}
	}
	t.Setenv("HOME", root+"/home")
	for dir, expected := range map[string]string{
		root + "/home/repo/sub": root + "/home/repo", root + "/home/plain": root + "/home/plain",
		root + "/home": "", root: "", "/": "", root + "/absent": "",
	} {
		if actual, err := workspace.Locate(dir); actual != expected || (expected == "" && api.ExitCode(err) != 3) {
			t.Errorf("%s: got %q and %v, expected %q", dir, actual, err, expected)
		}
	}
}
