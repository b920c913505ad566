//go:build linux

// Package terminal tests interactive use in a real terminal.
package terminal

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/screen"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// Typed commands compute their markers with arithmetic, so that the terminal's echo of a command never matches.

func openShell(s *screen.Screen, variables string) {
	s.Enter(`before=$(stty -g); ` + variables + ` cordon shell; echo "left with $?"`)
	s.Enter(`echo "inside $CORDON_SANDBOX"`)
	s.WaitForText("inside 1")
}

func assertTerminalRestored(s *screen.Screen) {
	s.Enter(`[ "$before" = "$(stty -g)" ] && echo "restored $((1+1))"`)
	s.WaitForText("restored 2")
}

func TestAResizeReachesTheForegroundProgram(t *testing.T) {
	t.Parallel()
	testkit.RunAsEachUser(t, func(_ *testing.T, env *testkit.Env) {
		s := screen.Open(env)
		openShell(s, "")
		s.Enter(`sh -c 'trap "echo resized \$(stty size); exit" WINCH; echo first $(stty size); ` +
			`while :; do sleep 0.05; done'`)
		s.WaitForText("first 50 160")
		s.Resize(30, 100)
		s.WaitForText("resized 30 100")
		s.Enter("exit 0")
		s.WaitForText("left with 0")
	})
}

func TestCtrlZInsideTheShell(t *testing.T) {
	t.Parallel()
	s := screen.Open(testkit.New(t))
	openShell(s, "")
	s.Enter(`sh -c 'trap "echo woke $((2+2))" CONT; sleep 1000 & echo asleep $((1+2)); wait; wait'`)
	s.WaitForText("asleep 3")
	s.Press("C-z")
	s.WaitForText("Stopped")
	s.Enter("fg")
	s.WaitForText("woke 4")
	s.Press("C-c")
	s.Enter(`echo "still inside $CORDON_SANDBOX"; exit 0`)
	s.WaitForText("still inside 1")
	s.WaitForText("left with 0")
	assertTerminalRestored(s)
}

func TestCtrlZOnAFullScreenProgram(t *testing.T) {
	t.Parallel()
	programs := map[string]string{
		"the kernel stops it": `stty -icanon -echo; tput smcup; echo "editor open"`,
		// As editors and agents do: they read the key, restore the screen and signal their group.
		"it stops itself": `stty raw -echo; tput smcup; printf 'editor open\r\n'; head -c1 >/dev/null
			tput rmcup; stty sane; kill -TSTP 0; stty raw -echo; tput smcup; echo "editor back"`,
	}
	for name, startScript := range programs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := testkit.New(t)
			env.Write("editor", `trap 'echo "editor back"' CONT
				`+startScript+`
				until [ -s typed ]; do timeout --foreground 0.1 dd bs=1 count=1 status=none >> typed; done; tput rmcup`)
			s := screen.Open(env)
			s.Enter(`before=$(stty -g); cordon run -- sh editor`)
			s.WaitForText("editor open")
			s.Press("C-z")
			s.WaitForText("Stopped")
			s.Enter(`tput rmcup; echo "outside $((2+3))"`)
			s.WaitForText("outside 5")
			s.Enter(`fg; echo "left with $?"`)
			s.WaitForText("editor back")
			s.Type("q")
			s.WaitForText("left with 0")
			assertTerminalRestored(s)
			env.Cordon("diff").AssertExitCode(0).AssertContains("+q")
		})
	}
}

func TestColourLocaleAndAPrivateTerminfoCarryOver(t *testing.T) {
	t.Parallel()
	testkit.RequireProgram(t, "tic")
	testkit.RunAsEachUser(t, func(_ *testing.T, env *testkit.Env) {
		env.Sh(`echo 'homemade|a terminal of its own, colors#88, use=xterm,' | tic -o ~/.terminfo -`)
		s := screen.Open(env)
		openShell(s, "TERM=homemade COLORTERM=truecolor")
		s.Enter(`echo "$COLORTERM $(tput colors) $(locale charmap) $(printf é | wc -m)"; exit`)
		s.WaitForText("truecolor 88 UTF-8 1")
		s.WaitForText("left with 0")
	})
}
