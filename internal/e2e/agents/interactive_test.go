//go:build linux

package agents

import (
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/internal/testkit/screen"
)

// No onboarding, trust, login or approval dialog may precede the agent's prompt.
func TestEachAgentRunsInteractively(t *testing.T) {
	interactions := map[string]struct{ ready, quit string }{
		"claude":   {"bypass permissions on", "/exit"},
		"codex":    {"GPT-6", "/quit"},
		"opencode": {"Ask anything", "/exit"},
		"gemini":   {"Type your message", "/quit"},
	}
	runForEachAgent(t, func(t *testing.T, cli agentcli.CLI) {
		env := newRealAgentEnv(testkit.New(t), cli, model.Shell("echo $CORDON_SANDBOX > where"), model.Reply("All finished."))
		s := screen.Open(env.Env)
		if cli.Name == "codex" {
			cli.Model = "" // for an older one it offers an upgrade, as it does outside
		}
		s.Enter("cordon run --agent " + cli.Name + " --model=" + cli.Model + `; echo "left with $?"`)
		s.WaitForText(interactions[cli.Name].ready)
		submitPrompt(s, "say where you are")
		s.WaitForText("All finished.")
		submitPrompt(s, interactions[cli.Name].quit)
		s.WaitForText("left with 0")
		env.assertChangedPaths("where")
		if result := env.Result(); len(result.Denied) > 0 || result.Usage.InputTokens == 0 {
			t.Errorf("denied %+v, usage %+v", result.Denied, result.Usage)
		}
	})
}

func submitPrompt(s *screen.Screen, line string) {
	s.Type(line)
	s.WaitForText(line)
	time.Sleep(time.Second) // otherwise the agent treats Enter as part of a paste
	s.Press("Enter")
}
