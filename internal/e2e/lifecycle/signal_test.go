//go:build linux

package lifecycle

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/screen"
)

// newSignalScenario returns a scenario for the real binary, whose git call at index triggers the injector's cancel.
func newSignalScenario(t *testing.T, index int) *scenario {
	s := newScenario(t, false, index, faultCancel)
	s.env.Variables = append(s.env.Variables,
		"PATH="+linkGitWrapper(t)+":"+s.env.Sh("echo $PATH"), realGitVariable+"="+os.Getenv(realGitVariable))
	s.env.Write("../work.sh", strings.Replace(workScript, `touch "$0"`, "echo work-written", 1))
	return s
}

// executeSignalled runs cordon in a process group of its own. It sends signal at the injector's git call, or after
// delay if that is not zero, and returns the output.
func (s *scenario) executeSignalled(signal syscall.Signal, toGroup bool, delay time.Duration, args ...string) string {
	var output bytes.Buffer
	cmd := s.env.Command(testkit.Binary(), args...)
	cmd.Stdout, cmd.SysProcAttr.Setpgid = &output, true
	var starting sync.Mutex
	send := func() {
		starting.Lock()
		defer starting.Unlock()
		if toGroup {
			_ = syscall.Kill(-cmd.Process.Pid, signal)
		} else {
			_ = cmd.Process.Signal(signal)
		}
	}
	s.injector.setCancel(send)
	s.injector.setArmed(true)
	defer s.injector.setArmed(false)
	starting.Lock()
	err := cmd.Start()
	starting.Unlock()
	testkit.Must(s.t, err)
	if delay > 0 {
		defer time.AfterFunc(delay, send).Stop()
	}
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code > 0 && code != 128+int(signal) {
		s.t.Errorf("cordon %s exited %d after %v, expected 0 or %d", args[0], code, signal, 128+int(signal))
	}
	return output.String()
}

func (s *scenario) listRunArgs() []string {
	return []string{"run", "--name", runName, "--", "sh", "-ec", s.env.Read("../work.sh")}
}

// executeSignalledCommands runs the work and each command that handles it. The signal hits one of them.
func (s *scenario) executeSignalledCommands(signal syscall.Signal, toGroup bool, delay time.Duration) {
	if !strings.Contains(s.executeSignalled(signal, toGroup, delay, s.listRunArgs()...), "work-written") {
		s.env.Cordon("list").AssertExitCode(0)
		return
	}
	for _, args := range [][]string{{"export", runName, "../run.tgz"}, {"gc"}, {"merge", runName}} {
		s.executeSignalled(signal, toGroup, delay/4, args...)
	}
	s.env.Cordon("merge", runName).AssertExitCode(0)
	s.assertWorkIsMerged()
	if problems := s.env.Sh("git fsck --no-dangling 2>&1; find .git -name '*.lock'"); problems != "" {
		s.t.Errorf("the repository is damaged: %s", problems)
	}
}

func TestPromise4NoSignalAtAnyStageLosesWork(t *testing.T) {
	t.Parallel()
	const noCall, timedRounds = 1 << 30, 18
	baseline := newSignalScenario(t, noCall)
	began := time.Now()
	baseline.executeSignalledCommands(syscall.SIGINT, false, 0)
	duration := time.Since(began)

	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	random := rand.New(rand.NewPCG(2, getSeed()))
	addCase := func(stage string, index int, delay time.Duration) {
		signal, toGroup := signals[random.IntN(len(signals))], random.IntN(3) > 0
		t.Run(fmt.Sprintf("%s/%v/group=%t", stage, signal, toGroup), func(t *testing.T) {
			t.Parallel()
			newSignalScenario(t, index).executeSignalledCommands(signal, toGroup, delay)
		})
	}
	for index, call := range baseline.injector.listCalls() {
		addCase(fmt.Sprintf("%d/%s", index, call), index, 0)
	}
	for round := range timedRounds {
		addCase(fmt.Sprintf("timed/%d", round), noCall, time.Duration(random.Float64()*float64(duration))+1)
	}
}

func TestPromise4ATerminalsSignalsDuringCollectionLoseNothing(t *testing.T) {
	t.Parallel()
	actions := map[string]func(*screen.Screen){
		"Ctrl-C": func(terminal *screen.Screen) { terminal.Press("C-c") },
		"Ctrl-C twice": func(terminal *screen.Screen) {
			terminal.Press("C-c")
			terminal.WaitForText("stopping")
			terminal.Press("C-c")
		},
		"hang-up": (*screen.Screen).HangUp,
	}
	for name, act := range actions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSignalScenario(t, 0)
			s.injector.triggerCall = "git pack-objects"
			s.env.RunInSandbox("true").AssertExitCode(0) // the snapshot packs objects too
			reached, proceed := make(chan struct{}), make(chan struct{})
			s.injector.setCancel(sync.OnceFunc(func() { close(reached); <-proceed }))
			s.injector.setArmed(true)
			terminal := screen.Open(s.env)
			terminal.Enter(`cordon run --name ` + runName + ` -- sh -ec "$(cat ../work.sh)"`)
			select {
			case <-reached:
			case <-time.After(time.Minute):
				t.Fatalf("collection never packed the commits:\n%s", terminal.Text())
			}
			act(terminal)
			time.Sleep(200 * time.Millisecond) // lets the terminal deliver its signal
			close(proceed)
			s.env.Cordon("wait", runName)
			s.env.Cordon("merge", runName).AssertExitCode(0)
			s.assertWorkIsMerged()
		})
	}
}
