// Package screen drives an interactive shell in a real terminal, using tmux.
package screen

import (
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/testkit"
)

// The terminal's initial size.
const (
	Rows    = 50
	Columns = 160
)

// Screen is a terminal with an interactive bash in it.
type Screen struct {
	env          *testkit.Env
	tmux, socket string
}

// Open starts a terminal in env.Dir, with env.Variables.
func Open(env *testkit.Env) *Screen {
	env.T.Helper()
	s := &Screen{env: env, tmux: testkit.RequireProgram(env.T, "tmux"), socket: env.Root + "/tmux.sock"}
	s.runTmux("-f", "/dev/null", "start-server", ";", "set", "-g", "status", "off", ";", "set", "-g", "escape-time", "0",
		";",
		"new-session", "-d", "-x", strconv.Itoa(Columns), "-y", strconv.Itoa(Rows), "env", "PS1=host$ ", "HISTFILE=", "bash",
		"--norc")
	env.T.Cleanup(func() { s.runTmux("kill-server") })
	s.WaitForText("host$")
	return s
}

func (s *Screen) runTmux(args ...string) string {
	s.env.T.Helper()
	return s.env.Run(s.env.Command(s.tmux, append([]string{"-u", "-S", s.socket}, args...)...)).AssertExitCode(0).Stdout
}

// Type types text literally.
func (s *Screen) Type(text string) { s.runTmux("send-keys", "-l", "--", text) }

// Press presses keys by tmux's names, such as Enter and C-z.
func (s *Screen) Press(keys ...string) { s.runTmux(append([]string{"send-keys"}, keys...)...) }

// Enter types a line.
func (s *Screen) Enter(line string) {
	s.Type(line)
	s.Press("Enter")
}

// HangUp closes the terminal, so that its processes get SIGHUP.
func (s *Screen) HangUp() { s.runTmux("set", "-g", "exit-empty", "off", ";", "kill-window") }

// Resize changes the terminal's size.
func (s *Screen) Resize(rows, columns int) {
	s.runTmux("resize-window", "-y", strconv.Itoa(rows), "-x", strconv.Itoa(columns))
}

// Text returns the terminal's content, including the scrollback.
func (s *Screen) Text() string { return s.runTmux("capture-pane", "-p", "-J", "-S", "-") }

// WaitForText waits until the terminal shows text. The timeout only detects hangs.
func (s *Screen) WaitForText(text string) {
	s.env.T.Helper()
	deadline := time.Now().Add(40 * time.Second)
	for ; !strings.Contains(s.Text(), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.env.T.Fatalf("timed out waiting for %q in the terminal:\n%s", text, strings.TrimSpace(s.Text()))
		}
	}
}
