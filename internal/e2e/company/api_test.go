//go:build linux

package company

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestTheManualsProgramWorksInAModuleOfItsOwn(t *testing.T) {
	env := newParallelEnv(t)
	manual, err := os.ReadFile(getProjectPath(t, "docs/go-api.md"))
	testkit.Must(t, err)
	env.Write(env.Root+"/module/main.go", regexp.MustCompile("(?s)```go\n(package main.*?)```").
		FindStringSubmatch(string(manual))[1])
	build := exec.Command("sh", "-ec",
		`sed "s#^module .*#module example.com/outside#" "$0/go.mod" > go.mod; cp "$0/go.sum" .
		go mod edit -require github.com/cordon/cordon@v0.0.0 -replace "github.com/cordon/cordon=$0"
		go build -trimpath -ldflags='-s -w' -o program; go version -m program`, getProjectPath(t, ""))
	build.Dir, build.Env = env.Root+"/module", append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off")
	env.Run(build).AssertExitCode(0).AssertContains("cordon/cordon").
		AssertNotContains("github.com/docker/docker\t", "k8s.io/")
	env.Run(env.Command(env.Root + "/module/program")).AssertExitCode(0).AssertContains("added notes.txt")
	if strings.TrimSpace(env.Read("notes.txt")) != "hello" {
		t.Error("nothing was merged")
	}
}
