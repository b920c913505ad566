//go:build linux

package project

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// Each project is first built outside, and then has its tests run inside.
func TestRealProjectsPassTheirTestsInside(t *testing.T) {
	for tool, project := range map[string]struct{ outside, inside string }{
		"go": {`go mod init example.com/sum; echo 'package sum; func  Sum(a, b int) int { return a + b }' > sum.go
			echo 'package sum; import "testing"; func TestSum(t *testing.T) { if Sum(1, ` +
			`2) != 3 { t.Fail() } }' > sum_test.go; go test`,
			"go test -x ./... 2> /tmp/steps; gofmt -w .; ! grep -q 'compile .* -p fmt' /tmp/steps"},
		"npm": {`mkdir ../dep; cd ../dep; npm init -y; echo 'module.exports = 3' > index.js; npm pack; cd ../repo
			echo node_modules > .gitignore
			npm init -y; npm install --offline --no-audit ../dep/*.tgz
			npm pkg set scripts.test='node -e "assert.equal(require(\"dep\"), 3)"'`, "npm test"},
		"python3": {`python3 -m venv --without-pip .venv; printf '.venv\n__pycache__\n' > .gitignore
			echo 'THREE = 3' > "$(echo .venv/lib/*/site-packages)/dep.py"
			printf 'import dep, unittest\nclass T(unittest.TestCase):\n def test(self): self.assertEqual(dep.THREE, ` +
			`3)\n' > test_dep.py`, ".venv/bin/python -m unittest"},
		"cargo": {`cargo init --lib --name sum; cargo test --offline`, "test ! -e target; cargo test --offline"},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			path := filepath.Dir(testkit.RequireProgram(t, tool)) + ":" + env.Sh("echo $PATH")
			env.Variables = append(env.Variables, "PATH="+path, "GOTOOLCHAIN=local", "GOFLAGS=-trimpath", "CGO_ENABLED=0")
			// Version managers keep their programs under the real home directory.
			for variable, directory := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
				env.Variables = append(env.Variables, variable+"="+cmp.Or(os.Getenv(variable),
					filepath.Join(os.Getenv("HOME"), directory)))
			}
			if tool == "cargo" {
				env.Variables = append(env.Variables, "CARGO_HOME="+filepath.Dir(filepath.Dir(testkit.RequireProgram(t, tool))))
			}
			if cache, _ := exec.Command("go", "env", "GOCACHE").Output(); tool == "go" {
				env.Variables = append(env.Variables, "GOCACHE="+strings.TrimSpace(string(cache)))
			}
			env.Sh(project.outside)
			// Go's cache keys include these variables, so the host's cache is warm only if they are passed.
			env.RunInSandbox(project.inside, "--env=GOFLAGS", "--env=CGO_ENABLED").AssertExitCode(0)
		})
	}
}
