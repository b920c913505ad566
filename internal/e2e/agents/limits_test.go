//go:build linux

package agents

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/agentcli"
	"github.com/cordon/cordon/internal/testkit/model"
	"github.com/cordon/cordon/sandbox/api"
)

func TestCodexQuotaErrorInsideStreamIsNotRetried(t *testing.T) {
	t.Parallel()
	env := newRealAgentEnv(testkit.New(t), agentcli.Codex, model.FailInStream("insufficient_quota"))
	env.runAgent("--max-retries", "1", "work").AssertExitCode(1).AssertContains("rate limit or quota")
	if result := env.assertReason(api.ReasonRateLimited); result.Attempts != 1 {
		t.Errorf("attempts = %d, expected 1", result.Attempts)
	}
}

func TestErrorInsideStreamDeterminesReason(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		path, code string
		expected   api.Reason
	}{
		{"messages", "rate_limit_error", api.ReasonRateLimited},
		{"messages", "authentication_error", api.ReasonAuthFailed},
		{"messages", "overloaded_error", api.ReasonRetriesExhausted},
		{"responses", "invalid_api_key", api.ReasonAuthFailed},
		{"model:streamGenerateContent", "RESOURCE_EXHAUSTED", api.ReasonRateLimited},
	} {
		t.Run(test.code, func(t *testing.T) {
			t.Parallel()
			env := newStubAgentEnv(testkit.New(t))
			env.model.SetScript(model.FailInStream(test.code))
			env.installProgram("stub", "#!/bin/sh\ncurl -sS -d '{}' $STUB_URL/v1/"+test.path+"; exit 1\n")
			exitCodes := map[api.Reason]int{api.ReasonRateLimited: 1, api.ReasonRetriesExhausted: 2, api.ReasonAuthFailed: 4}
			env.runAgent("--max-retries", "1", "work").AssertExitCode(exitCodes[test.expected])
			env.assertReason(test.expected)
		})
	}
}

func TestRequestThatSucceedsClearsEarlierStreamError(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t), model.FailInStream("rate_limit_error"))
	env.runAgent("think; think; exit 1").AssertExitCode(1)
	env.assertReason(api.ReasonCommandFailed)
}

func TestOutputFileIsDeliveredWholeOrRunFails(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeAgentFile("stub", stubFile+"  output_flags: [-o]\n")
	shim, outputPath := env.installShim(), env.Root+"/answer"
	env.Run(env.Command(shim, `{ head -c 9000000 /dev/zero; printf end; } > "$3"`, "-o", outputPath)).AssertExitCode(0)
	if content := env.Read(outputPath); len(content) != 9_000_003 || !strings.HasSuffix(content, "end") {
		t.Errorf("the output file has %d bytes, expected 9000003", len(content))
	}
	env.Run(env.Command(shim, `truncate -s 513M "$3"`, "-o", outputPath)).AssertExitCode(4).
		AssertContains(outputPath, "the limit is 512 MiB")
	env.Run(env.Command(shim, `echo answer > "$3"`, "-o", env.Root+"/absent/answer")).AssertExitCode(4).
		AssertContains("absent/answer")
	env.Run(env.Command(shim, "true", "-o", env.Root+"/unwritten")).AssertExitCode(0)
}

func TestOversizedPromptArgumentNamesLimit(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	promptPath := env.Root + "/prompt.md"
	env.Write(promptPath, "#"+strings.Repeat("x", 200_000))
	env.runAgent("--prompt-file", promptPath).AssertExitCode(3).
		AssertContains("prompt is too long", "128 KiB", "{{prompt}}").AssertNotContains("doctor")
	env.assertNoRun()

	// A follow-up repeats the earlier prompts for an agent that cannot resume.
	env.Write(promptPath, "#"+strings.Repeat("x", 128<<10-2))
	env.runAgent("--prompt-file", promptPath).AssertExitCode(0)
	env.Cordon("say", "1", "true").AssertExitCode(1).AssertContains("too long", "128 KiB").AssertNotContains("doctor")

	env.writeAgentFile("stub", "program: stub\nunattended: ['{{args}}']\n")
	env.Write(promptPath, strings.Repeat("x", 200_000))
	env.Cordon("run", "--agent", "stub", "--prompt-file", promptPath, "--", "wc -c").AssertExitCode(0).
		AssertContains("200000")
}

func TestBlockedLineAfterLongMessageIsDetected(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.runAgent(`say "$(seq -s ' ' 10000)\nBLOCKED: I need a database"`).AssertExitCode(1)
	env.assertReason(api.ReasonBlocked)
}

func TestOptionThatAgentFileCannotApplyIsNamed(t *testing.T) {
	t.Parallel()
	env := newStubAgentEnv(testkit.New(t))
	env.writeAgentFile("stub", "program: stub\nunattended: ['{{prompt}}']\n")
	env.runAgent("--max-tokens", "10", "true").AssertExitCode(3).AssertContains("--max-tokens has no effect", "`usage`")
	env.Cordon("run", "--agent=stub", "--model=small", "true").AssertExitCode(3).AssertContains("--model has no effect")
	env.writeConfig("model: small")
	env.Cordon("run", "--agent=stub", "true").AssertExitCode(0).AssertContains("`model` setting has no effect")
	env.writeAgentFile("stub", strings.Replace(stubFile, `"{{args}}"`, `"{{model}}"`, 1))
	env.Cordon("run", "--agent=stub", "--model=small", "--max-tokens=10", "true").
		AssertExitCode(0).AssertNotContains("has no effect")
}
