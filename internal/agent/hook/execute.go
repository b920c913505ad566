package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/textutil"
)

const (
	defaultTimeout = 15 * time.Second
	// maxOutputBytes is the length of the tail of stdout and of stderr that is kept.
	maxOutputBytes = 1 << 20
	// pipeCloseDelay limits the wait for a hook's child process that keeps the output pipes open.
	pipeCloseDelay = 200 * time.Millisecond
)

// hookOutput is the JSON document that a hook may print.
type hookOutput struct {
	Decision    string                     `json:"decision"`
	Reason      string                     `json:"reason"`
	Message     string                     `json:"message"`
	UpdatedArgs map[string]json.RawMessage `json:"updated_args"`
}

// executeHook runs the command of rule. Untrusted text from the sandbox reaches it only through stdin.
func (r *Rules) executeHook(ctx context.Context, rule rule, input hookInput, host Host) (hookOutput, error) {
	if err := r.runningHooks.Acquire(ctx, 1); err != nil {
		return hookOutput{}, err
	}
	defer r.runningHooks.Release(1)

	var stdin bytes.Buffer
	encoder := json.NewEncoder(&stdin)
	encoder.SetEscapeHTML(false) // hooks grep for > and &
	if err := encoder.Encode(input); err != nil {
		return hookOutput{}, fmt.Errorf("encode hook input: %w", err)
	}
	timeout := cmp.Or(rule.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stdout := textutil.NewTailBuffer(maxOutputBytes)
	stderr := textutil.NewTailBuffer(maxOutputBytes)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", rule.Command)
	cmd.Dir = host.Dir
	cmd.Env = host.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &stdin, stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeCloseDelay
	err := cmd.Run()
	if cmd.ProcessState != nil && cmd.ProcessState.Success() { // err may be exec.ErrWaitDelay
		return parseHookOutput(stdout.Bytes()), nil
	}
	if ctx.Err() != nil {
		return hookOutput{}, fmt.Errorf("it did not end within %v", timeout)
	}
	message := string(getLastLine(stderr.Bytes()))
	if message == "" {
		return hookOutput{}, err
	}
	return hookOutput{}, fmt.Errorf("%w: %s", err, textutil.EscapeLine(textutil.Truncate(message, 300)))
}

// parseHookOutput decodes all of stdout if that is one JSON document, as jq prints it on several lines, and
// otherwise its last line. Any other output is the zero value, which makes no decision.
func parseHookOutput(stdout []byte) hookOutput {
	document := trimBOM(stdout)
	if !json.Valid(document) {
		document = getLastLine(stdout)
	}
	var output hookOutput
	_ = json.Unmarshal(document, &output)
	return output
}

func getLastLine(text []byte) []byte {
	text = bytes.TrimSpace(text)
	return trimBOM(text[bytes.LastIndexByte(text, '\n')+1:])
}

func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
